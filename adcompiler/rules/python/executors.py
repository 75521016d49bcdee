"""The executors of `concurrent.futures` and the pools of `multiprocessing`."""

from adcompiler.parallel import executors

executors.install()
