"""A DataArray or a Dataset as a differentiated argument or a result."""

from typing import Any

import xarray as xr

from adcompiler import table


class ArrayLabels:
    def __init__(self, data: xr.DataArray) -> None:
        self.data = data

    def take_off(self, given: Any, promote: bool = False) -> Any:
        if not isinstance(given, xr.DataArray):
            return given
        aligned = xr.align(given, self.data, join="exact", copy=False)[0]
        values = aligned.transpose(*self.data.dims).values
        if values.dtype.kind in "fc":
            return values
        return values.astype(float) if promote and values.dtype.kind in "iu" else None

    def put_on(self, values: Any, is_derivative: bool = False) -> Any:
        if values is None:
            return xr.full_like(self.data, None, object) if is_derivative else self.data
        data = self.data  # `copy` would turn the values of a coordinate into an index
        return xr.DataArray(values, data.coords, data.dims, data.name, data.attrs)


class DatasetLabels:
    def __init__(self, data: xr.Dataset) -> None:
        self.data, self.parts = data, {name: ArrayLabels(x) for name, x in data.items()}

    def take_off(self, given: Any, promote: bool = False) -> Any:
        return {name: part.take_off(given[name], promote) for name, part in self.parts.items()}

    def put_on(self, values: Any, is_derivative: bool = False) -> Any:
        arrays = {k: part.put_on(values[k], is_derivative) for k, part in self.parts.items()}
        return xr.Dataset(
            {k: x.variable for k, x in arrays.items()}, self.data.coords, self.data.attrs
        )


table.LABELLED.update({xr.DataArray: ArrayLabels, xr.Dataset: DatasetLabels})
