"""Dask's client, and the executor that it gives out."""

from distributed import Client
from distributed.cfexecutor import ClientExecutor

from adcompiler.parallel.executors import leave_alone, mapping, refuse, replace, submitting

leave_alone(Client, "__enter__", "__exit__", "close", "get_executor")
refuse(Client, "submit", "map", "scatter")
leave_alone(ClientExecutor, "shutdown")
replace(ClientExecutor.submit, submitting(ClientExecutor.submit))
replace(ClientExecutor.map, mapping(ClientExecutor.map))
