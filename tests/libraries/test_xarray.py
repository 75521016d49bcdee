"""xarray's objects, against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import check

import adcompiler as ad

xr = pytest.importorskip("xarray")

X = np.array([0.6, 1.2, 0.9, 1.4, 0.3, 2.1])
TIMES = [0.0, 1.0, 2.5]
DATA = xr.DataArray(
    [[1.0, np.nan, 2.0], [4.0, 3.0, 5.0]],
    {"site": ["a", "b"], "time": TIMES, "season": ("time", [0, 1, 0])},
    ("site", "time"),
)


def field(x):
    return DATA.copy(data=(x * x).reshape(2, 3))


def assigned(x):
    data = xr.Dataset({"dose": DATA.copy()})
    data["level"] = field(x) * data["dose"]
    data["level"].loc["b", 1.0] = x[0]
    data["level"][0, 0] = x[1] * x[2]
    data["level"] *= x[3]
    return data.level + data.dose


CASES = {
    "scalar times data": lambda x: x[0] * DATA / (x[1] + DATA.time),
    "alignment": lambda x: field(x) * xr.DataArray(x[:2], {"time": [2.5, 0.0]}, "time"),
    "broadcasting": lambda x: xr.DataArray(x, dims="k") * field(x).T,
    "ufuncs": lambda x: np.exp(-field(x)) + np.maximum(field(x), DATA),
    "reductions": lambda x: (field(x) * DATA).mean("time") * field(x).sum() + field(x).std("site"),
    "selecting": lambda x: field(x).sel(site="b").isel(time=[2, 0]) * field(x).max(),
    "assigning": assigned,
    "missing": lambda x: (field(x) * DATA).fillna(x[0]).where(DATA > 1, x[1]),
    "groups": lambda x: (
        (field(x) * DATA).groupby("season").mean() * field(x).groupby("season").sum()
    ),
    "shift and diff": lambda x: field(x).shift(time=1) * field(x).diff("time"),
    "cumsum": lambda x: (field(x) * DATA).cumsum("time"),
    "rolling": lambda x: field(x).rolling(time=2).mean(),
    "weighted": lambda x: field(x).weighted(xr.DataArray(x[:3], {"time": TIMES})).mean("time"),
    "concat": lambda x: xr.concat([field(x), x[0] * DATA], "run").sum("run"),
    "dot": lambda x: xr.dot(field(x), field(x), dim="time"),
    "calculus": lambda x: field(x).differentiate("time") + field(x).integrate("time"),
    "interp": lambda x: field(x).interp(time=[0.5, 2.0]),
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (at > 2)) for at, name in enumerate(CASES)],
)
@pytest.mark.parametrize("order", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_against_differences(name, order):
    def loss(x):
        values = np.ravel(CASES[name](x).values)
        return np.nansum(np.sin(values) * np.arange(1, len(values) + 1))

    check(loss, X, order=order)


def test_a_named_argument_has_a_labelled_gradient():
    array = field(X)
    xr.testing.assert_allclose(ad.grad(lambda a: (a**2).sum())(array), 2 * array)
    both = xr.Dataset({"u": array, "v": array.time})
    gradient = ad.grad(lambda d: float((d.u * d.v).sum()))(both)
    xr.testing.assert_allclose(gradient.v, array.sum("site"))
    assert_allclose(ad.jvp(lambda a: (a**2).sum().item(), (array,), (array,))[1], 2 * np.sum(X**4))


def test_any_other_is_data():
    assert ad.grad(lambda m: (m[0] * m[1]).sum())((2.0, DATA)) == (15.0, None)
