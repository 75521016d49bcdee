"""Series and DataFrames that hold active values, against finite differences."""

import contextlib
import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import check, scored

import adcompiler as ad

pd = pytest.importorskip("pandas")

X = np.array([0.6, 1.2, 0.9, 1.4, 0.3, 2.1])
DAYS = pd.date_range("2020-01-01", periods=6)
DATA = pd.DataFrame(
    {
        "site": list("abacbb"),
        "dose": [1.0, 3.0, np.nan, 2.0, 5.0, 4.0],
        "count": [3, 1, 4, 1, 5, 9],
    },
    index=list("uvwxyz"),
)
SHUFFLED = pd.Series([2.0, 5.0, 7.0, 1.5], index=list("zuqw"))


def series(x):
    return pd.Series(x * x, DATA.index, name="level")


def frame(x):
    return DATA.assign(level=x * x, effect=np.sin(x) * DATA["dose"])


def floats(x):
    return pd.DataFrame(np.outer(x, x[:3]), columns=list("pqr"))


def daily(x):
    return pd.Series(x * x, DAYS)


def assigned(x):
    table = DATA.copy()
    table["level"] = x[0] * table["dose"]
    table.loc["v", "level"] = x[1] ** 2
    table.loc[table["count"] > 4, "dose"] = x[2]
    table.iloc[0, 1] = x[3]
    table.at["w", "level"] = x[4]
    table["level"] *= x[5]
    return table["level"] * table.dose


def updated_in_place(x):
    s = series(x)
    s += x[0]
    s[s > 2] = x[1]
    s.iloc[:2] = x[2:4]
    s["new"] = x[5]
    return s


def written_through_to_numpy(x):
    s = series(x)
    values = s.to_numpy(copy=True)
    values[0] = x[1]
    return s * values


def by_rows(x):
    return sum(row.level * row.count for row in frame(x).itertuples()) + sum(
        row["level"] ** 2 for _, row in frame(x).iterrows()
    )


CASES = {
    "scalar times column": lambda x: x[0] * DATA["dose"] / (x[1] + DATA["count"]),
    "array and column": lambda x: x * DATA["dose"] - DATA["count"] ** x,
    "alignment": lambda x: series(x) * SHUFFLED,
    "fill_value": lambda x: series(x).mul(x[0] * SHUFFLED, fill_value=2.0),
    "frame and series": lambda x: floats(x) * floats(x).iloc[0] - floats(x).div(x, axis=0),
    "frames aligned": lambda x: floats(x) * floats(x).iloc[::-1, 1:],
    "ufuncs": lambda x: np.exp(-series(x)) + np.maximum(series(x), DATA["dose"]),
    "numpy reductions": lambda x: (
        np.sum(series(x)) * np.mean(frame(x)["effect"]) + np.std(series(x))
    ),
    "numpy functions": lambda x: np.where(series(x) > 1, series(x), 0.0) + np.dot(series(x), x),
    "interp": lambda x: np.interp(x, DATA["count"].sort_values() / 4, series(x)),
    "reductions": lambda x: frame(x)[["level", "effect"]].agg("sum") * frame(x).effect.std(),
    "along rows": lambda x: frame(x)[["dose", "level", "effect"]].mean(axis=1),
    "extremes": lambda x: floats(x).max() * floats(x).min().median() * series(x).prod(),
    "quantile": lambda x: series(x).quantile(0.3),
    "cumulative": lambda x: frame(x)["effect"].cumsum() * series(x).cumprod() + series(x).cummax(),
    "shift and diff": lambda x: (
        series(x).shift(2) * series(x).diff() + floats(x).diff(2).sum().sum()
    ),
    "pct_change": lambda x: series(x).pct_change(),
    "missing": lambda x: frame(x)["effect"].fillna(x[0]) * frame(x)["effect"].ffill(),
    "dropna": lambda x: frame(x).dropna()["level"],
    "interpolate": lambda x: frame(x)["effect"].interpolate(),
    "where and clip": lambda x: series(x).where(DATA["count"] > 1, x[0]).clip(0.2, 3 * x[2]),
    "selecting": lambda x: frame(x).loc["v":"y", "level"].iloc[[2, 0]] * frame(x).at["u", "effect"],
    "masks": lambda x: frame(x)[DATA["site"] == "b"].effect,
    "query": lambda x: frame(x).query("count > 1")["level"],
    "sorting": lambda x: frame(x).sort_values("level")["effect"].to_numpy() * x,
    "assigning": assigned,
    "in place": updated_in_place,
    "to_numpy": written_through_to_numpy,
    "values": lambda x: frame(x)[["level", "count"]].values * floats(x).to_numpy()[:, :2],
    "from a dict": lambda x: pd.DataFrame({"a": x, "b": x[0], "c": list(x**2)}).prod(axis=1),
    "from scalars": lambda x: pd.Series({"a": x[0], "b": x[1] * x[2]}) ** 2,
    "from records": lambda x: pd.DataFrame([{"t": t, "y": t * t} for t in x])["y"],
    "concat": lambda x: pd.concat([series(x), x[0] * SHUFFLED], axis=1).sum(axis=1),
    "merge": lambda x: (
        frame(x).merge(pd.DataFrame({"site": ["b", "a"], "k": x[:2]})).eval("k * level")
    ),
    "transposed product": lambda x: floats(x).T @ floats(x),
    "pivot": lambda x: frame(x).pivot_table(index="site", values="level", aggfunc="mean"),
    "group sums": lambda x: frame(x).groupby("site")[["level", "effect"]].sum(),
    "group means": lambda x: (
        frame(x).groupby(["site", "count"], as_index=False)["effect"].mean().effect
    ),
    "group spreads": lambda x: series(x).groupby(DATA["site"]).std(),
    "group transform": lambda x: series(x) / frame(x).groupby("site")["level"].transform("sum"),
    "group agg": lambda x: frame(x).groupby("site").agg(a=("level", "max"), b=("effect", "sum")),
    "group apply": lambda x: frame(x).groupby("site")["level"].apply(lambda s: (s**2).sum()),
    "group cumsum": lambda x: (
        frame(x).groupby("site")["level"].cumsum() * series(x).groupby(DATA.site).shift()
    ),
    "group loop": lambda x: sum(part.level.sum() ** 2 for _, part in frame(x).groupby("site")),
    "rolling": lambda x: (
        frame(x)["effect"].rolling(3, min_periods=1).mean() * series(x).rolling(2).std()
    ),
    "centred": lambda x: floats(x).rolling(3, center=True).sum(),
    "by time": lambda x: daily(x).rolling("2D").mean(),
    "expanding": lambda x: series(x).expanding().mean(),
    "ewm": lambda x: series(x).ewm(alpha=x[4]).mean() + series(x).ewm(span=3, adjust=False).mean(),
    "resample": lambda x: daily(x).resample("4D").mean(),
    "apply": lambda x: (
        series(x).apply(lambda v: v * x[0]) + frame(x).apply(lambda r: r.level**2, axis=1)
    ),
    "map": lambda x: DATA["site"].map({"a": x[0], "b": x[1] ** 2, "c": x[2]}) * x,
    "closure in apply": lambda x: DATA["count"].apply(lambda n: n * x[0] ** 2),
    "correlation": lambda x: series(x).corr(DATA["dose"]) + floats(x).cov().iloc[0, 1],
    "rows": by_rows,
    "single precision": lambda x: series(x).astype("float32").astype(float) * 0 + series(x),
}
QUICK = ("alignment", "assigning", "group sums", "rolling")


@pytest.mark.parametrize("name", CASES)
def test_to_first_order(name):
    check(scored(CASES[name]), X, order=1)


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=() if x in QUICK else pytest.mark.slow) for x in CASES]
)
def test_to_second_order(name):
    check(scored(CASES[name]), X, order=2)


def test_a_named_series_has_a_labelled_gradient():
    weights = pd.Series([1, 2, 3], index=list("uwz"), name="w")
    gradient = ad.grad(lambda w: (w**2 * SHUFFLED).sum())(weights)
    pd.testing.assert_series_equal(gradient, pd.Series([10.0, 6.0, 12.0], weights.index, name="w"))
    assert_allclose(ad.hessian(lambda w: (w**3).sum())(weights), np.diag([6, 12, 18]))
    assert_allclose(ad.hvp(lambda w: (w**3).sum())(weights, weights), [6, 24, 54])
    ad.check_grads(lambda w: (w**3).sum(), weights)


def test_a_named_frame_keeps_its_columns_and_is_not_changed():
    def f(table):
        table["dose"] *= 2
        return (table["dose"] * table["count"])[table["site"] == "b"].sum()

    before = DATA.copy()
    gradient = ad.grad(f)(DATA)
    pd.testing.assert_frame_equal(DATA, before)
    assert list(gradient.columns) == list(DATA.columns)
    assert_allclose(gradient["dose"], [0, 2, 0, 0, 10, 18])
    assert_allclose(gradient["count"], [0, 6, 0, 0, 10, 8])


def test_a_named_series_may_be_written_in_place():
    def f(values):
        values.iloc[0] = values.iloc[1] ** 2
        return values.sum()

    assert_allclose(ad.grad(f)(SHUFFLED), [0, 11, 1, 1])
    assert SHUFFLED.iloc[0] == 2


def test_any_other_is_data():
    model = {"k": 2.0, "data": DATA}
    assert ad.grad(lambda m: (m["k"] * m["data"]["dose"]).sum())(model) == {"k": 15.0, "data": None}
    assert ad.ravel(model)[0].shape == (1,)
    assert ad.vjp(lambda k, s: (k * s).sum(), 2.0, SHUFFLED)[1](1.0) == (15.5, None)


def test_a_tangent_is_never_ignored():
    def total(s):
        return (s**2).sum()

    for tangent in (np.ones(4), 0 * SHUFFLED + 1):
        assert_allclose(ad.jvp(total, (SHUFFLED,), (tangent,))[1], 31.0)
    assert_allclose(ad.grad(lambda k: k * ad.jvp(total, (SHUFFLED,), (np.ones(4),))[1])(1.0), 31.0)
    assert_allclose(ad.grad(lambda k: k * ad.grad(total)(k * SHUFFLED).sum())(1.0), 62.0)
    with pytest.raises(ValueError, match="other labels"):
        ad.jvp(total, (SHUFFLED,), (SHUFFLED[::-1],))


def test_bins_are_steps():
    def model(x):
        return x * pd.cut(x, [0, 1, 9]).codes * pd.qcut(series(x), 2, labels=False)

    check(scored(model), X, order=1)


@pytest.mark.parametrize("mode", ["auto", "forward", "reverse"])
def test_a_labelled_result(mode):
    assert_allclose(ad.jacobian(series, mode=mode)(X), np.diag(2 * X))
    pd.testing.assert_series_equal(ad.jvp(series, (X,), (X,))[1], 2 * series(X))
    y, pullback = ad.vjp(frame, X)
    assert_allclose(pullback(y.assign(level=1.0, effect=0.0))[0], 2 * X)


@pytest.mark.parametrize(
    "model",
    [
        lambda x: series(x).skew(),
        lambda x: frame(x).groupby("level")["dose"].sum().index[0],
        lambda x: pd.Series(DATA["count"].values, x).index.to_numpy(),
        lambda x: series(x).describe()["mean"],
        lambda x: series(x).astype("Float64").sum(),
        lambda x: series(x).rolling(3).apply(np.sum, raw=True),
        lambda x: series(x).value_counts().index.to_numpy(),
        lambda x: series(x).unique(),
        lambda x: series(x).mode(),
        lambda x: pd.cut(series(x), 2, retbins=True)[1],
        lambda x: frame(x).set_index("level").reset_index()["level"],
        lambda x: pd.qcut(series(x), 2).cat.categories.mid.to_numpy(),
        lambda x: pd.Index(x * x).to_numpy(),
        lambda x: pd.IntervalIndex.from_breaks(np.sort(x)).length.to_numpy(),
        lambda x: pd.MultiIndex.from_arrays([x, x]).get_level_values(0).to_numpy(),
        lambda x: pd.Categorical(x).categories.to_numpy(),
        lambda x: series(x).array[1],
        lambda x: series(x).to_frame().to_records()["level"],
    ],
)
def test_right_or_refused(model):
    try:
        check(scored(model), X, order=1)
    except ad.DifferentiationError as error:
        assert "test_pandas.py" in str(error)


def with_a_rule(s):
    return (s * s).sum()


ad.defvjp(with_a_rule)(lambda s: (with_a_rule(s), lambda d: (2 * d * s,)))


def giving_a_series(x):
    return pd.Series(x * x)


ad.defvjp(giving_a_series)(lambda x: (giving_a_series(x), lambda d: (2 * x * np.asarray(d),)))


@pytest.mark.parametrize(
    "model",
    [
        lambda x: with_a_rule(series(x)),
        lambda x: giving_a_series(x) * x,
        lambda x: ad.checkpoint(lambda s: np.sin(s) * s)(series(x)),
        lambda x: ad.checkpoint(series)(x) * x,
        lambda x: ad.hook(lambda g: g, series(x)) * x,
        lambda x: sum(ad.parallel_map(lambda s: s * x, [series(x), series(2 * x)])),
        lambda x: ad.vmap(lambda k, s: (k * s).sum(), (0, None))(x, series(x)),
        lambda x: ad.implicit(lambda r: r * r - series(x).sum(), lambda: np.sqrt(series(x).sum())),
        lambda x: ad.tree_map(lambda v: 2 * v, {"s": series(x)})["s"],
        lambda x: ad.vjp(lambda k, s: (k * s).sum(), x[0], series(x))[1](1.0)[0],
        lambda x: ad.jacobian(series)(x),
        lambda x: ad.jacobian(series, mode="forward")(x),
        lambda x: copy.deepcopy(frame(x))["level"],
        lambda x: pickle.loads(pickle.dumps(series(x))),
    ],
)
def test_beside_the_other_tools_it_is_right_or_refused(model):
    with contextlib.suppress(ad.DifferentiationError):
        check(scored(model), X, order=1)


def test_stop_gradient_makes_a_table_constant():
    for constant in (ad.stop_gradient, ad.nondifferentiable(lambda s: s)):
        assert_allclose(ad.grad(lambda x, c=constant: (c(series(x)) * x).sum())(X), X * X)
        assert_allclose(ad.grad(lambda x, c=constant: c([frame(x)])[0].level @ x)(X), X * X)


def test_a_huge_value_costs_other_windows_no_digits():
    def f(x):
        return (pd.Series(x).rolling(3).sum().iloc[-1] - 6.0) ** 2

    x = np.array([1e17, 0.5, 0.25, 0.125, 1.0, 2.0, 4.5])
    np.testing.assert_allclose(ad.grad(f)(x), [0, 0, 0, 0, 3, 3, 3])
    slope = ad.jvp(lambda x: pd.Series(x).rolling(3).sum().iloc[-1], (np.ones(7),), (x,))[1]
    assert slope == 7.5
