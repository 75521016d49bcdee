"""Differentiated arguments whose objects refer to each other, or that are also globals."""

import collections
import copy
import dataclasses
import functools
import gc
import importlib
import sys
import types
import weakref

import numpy as np
import pytest

import adcompiler as ad


def slope(f, tree):
    return ad.ravel(ad.grad(f)(tree))[0].sum()


DERIVATIVES = {
    "grad": lambda f, tree: ad.grad(f)(tree),
    "vjp": lambda f, tree: ad.vjp(f, tree),
    "jvp": lambda f, tree: ad.jvp(f, (tree,), (tree,)),
    "hvp": lambda f, tree: ad.hvp(f)(tree, tree),
    "grad of grad": lambda f, tree: ad.grad(lambda tree: slope(f, tree))(tree),
    "grad of value": lambda f, tree: ad.grad(lambda tree: ad.value_and_grad(f)(tree)[0])(tree),
}


class Mass:
    def __init__(self, x):
        self.x = x


class Chain:
    def __init__(self):
        self.masses = [Mass(1.0), Mass(3.0)]
        self.ends = tuple(self.masses)


def moves(chain):
    chain.masses[0].x *= 2
    return chain.ends[0].x * chain.masses[0].x


SHOWING = {
    "write": moves,
    "deepcopy": lambda c: moves(copy.deepcopy(c)),
    "is": lambda c: sum(m.x for m in c.masses if m is not c.ends[0]),
    "==": lambda c: sum(m.x for m in c.masses if m != c.ends[0]),
    "in": lambda c: sum(m.x for m in c.masses if m not in c.ends),
    "id": lambda c: sum(m.x for m in c.masses if id(m) != id(c.ends[0])),
    "key": lambda c: sum({c.ends[0]: 5.0}.get(m, 1.0) * m.x for m in c.masses),
    "set": lambda c: len(set(c.masses).union(c.ends)) * c.masses[0].x,
    "count": lambda c: c.masses.count(c.ends[0]) * c.masses[0].x,
}


@pytest.mark.parametrize("derivative", DERIVATIVES)
@pytest.mark.parametrize("use", SHOWING)
def test_an_object_with_two_paths_is_refused_where_its_copies_would_show(use, derivative):
    with pytest.raises(ad.DifferentiationError, match="Mass.*holds twice"):
        DERIVATIVES[derivative](SHOWING[use], Chain())


def test_the_same_code_is_right_without_sharing_and_refused_with_it():
    def f(pair):
        pair[0].x *= 2
        return pair[0].x * pair[1].x

    gradient = ad.grad(f)
    assert [g.x for g in gradient([Mass(1.0), Mass(3.0)])] == [6.0, 2.0]
    with pytest.raises(ad.DifferentiationError, match="holds twice"):
        gradient([Mass(1.0)] * 2)


def test_reading_an_object_by_two_paths_gives_two_partials():
    g = ad.grad(lambda c: c.masses[0].x * c.ends[0].x ** 2)(Chain())
    assert (g.masses[0].x, g.ends[0].x) == (1.0, 2.0)


def test_mapping_over_shared_objects_does_not_count_as_telling_them_apart():
    g = ad.grad(lambda c: np.sum(ad.ravel(c)[0] ** 2))(Chain())
    assert (g.masses[1].x, g.ends[1].x) == (6.0, 6.0)


def test_identity_is_kept_among_objects_with_one_path():
    def energy(masses):
        return sum(a.x * b.x for a in masses for b in masses if a is not b and a in {*masses})

    assert [g.x for g in ad.grad(energy)([Mass(1.0), Mass(3.0)])] == [6.0, 2.0]


def test_objects_that_are_built_inside_may_be_shared():
    def f(x):
        chain = Chain()
        chain.masses[0].x = x
        return moves(chain)

    assert ad.value_and_grad(f)(3.0) == (36.0, 24.0)


@pytest.mark.parametrize("derivative", DERIVATIVES)
def test_an_argument_that_is_also_captured(derivative):
    model, array = {"k": 2.0}, np.ones(2)

    def writes_the_copy(p):
        p["k"] *= 3
        return model["k"] * p["k"]

    def writes_the_original(p):
        model["k"] = model["k"] + 1
        return p["k"]

    def writes_the_array(x):
        x *= 3
        return x @ array

    for f, argument in (
        (writes_the_copy, model),
        (writes_the_original, model),
        (writes_the_array, array),
    ):
        with pytest.raises(ad.DifferentiationError, match="shares"):
            DERIVATIVES[derivative](f, argument)


class Layer:
    def __init__(self):
        self.w = np.array([3.0])

    def __call__(self, x):
        self.last = x
        self.w *= 2
        return self.w * x


class Trainer:
    def __init__(self):
        self.layer, self.x = Layer(), 5.0

    def loss(self, layer):
        with np.errstate(all="ignore"):
            return np.sum(layer(self.x) ** 2)

    def loss_of_both(self, layer):
        return self.loss(layer) * self.first()

    def first(self):
        return self.layer.w[0]


last = Trainer()  # a global with the name of an attribute


def test_a_second_reference_matters_only_if_some_code_reads_it():
    assert ad.grad(last.loss)(last.layer).w == [600.0]
    assert ad.hvp(last.loss)(last.layer, ad.Tangent(w=np.ones(1))).w == [200.0]
    with pytest.raises(ad.DifferentiationError, match="shares"):
        ad.grad(last.loss_of_both)(last.layer)


def test_the_original_may_be_filled_from_its_copy():
    settings = {"k": 2.0}

    def f(p):
        settings.update(p)
        return settings["k"] ** 2

    assert ad.grad(f)(settings) == {"k": 4.0}


def test_closures_that_share_a_variable():
    k = 2.0

    def double():
        nonlocal k
        k *= 2

    with pytest.raises(ad.DifferentiationError, match="captured variable"):
        ad.grad(lambda pair: pair[0]() or pair[1]())((double, lambda: k))


@dataclasses.dataclass
class Solver:
    k: float

    def __post_init__(self):
        self.step = self.square

    def square(self):
        self.k = self.k**2
        return self.k


def test_an_object_that_holds_its_own_method():
    def f(solver):
        solver.step()
        return solver.k

    assert ad.grad(f)(Solver(3)).k == ad.jvp(f, (Solver(3.0),), (ad.Tangent(k=1.0),))[1] == 6.0
    assert ad.tree_map(lambda k: k + 1, Solver(3)).step() == 16.0


@pytest.mark.parametrize(
    "hide",
    [
        weakref.ref,
        weakref.proxy,
        lambda mass: {mass},
        lambda mass: {mass: 1},
        lambda mass: np.array([mass]),
        lambda mass: np.vectorize(lambda t: mass.x * t),
        lambda mass: functools.cache(lambda: mass.x),
        lambda mass: lambda own=mass: own.x,
    ],
)
def test_a_way_back_to_the_original_is_refused(hide):
    mass = Mass(1.0)
    mass.hidden = hide(mass)
    for call in (ad.grad(lambda m: m.x), lambda m: ad.vjp(id, m), ad.ravel):
        with pytest.raises(ad.DifferentiationError, match="cannot follow"):
            call(mass)
    mass.hidden = hide(other := Mass(2.0))
    assert ad.grad(lambda m: m.x * other.x)(mass).x == 2.0


def test_a_mesh_of_neighbours_is_refused_at_once():
    cells = [Mass(1.0) for _ in range(14)]
    for cell in cells:
        cell.neighbours = list(cells)
    line = None
    for _ in range(2000):
        line = Mass((1.0, line))
    for tree in (cells, line):
        for call in (ad.grad(lambda _: 1.0), lambda x: ad.vjp(len, x), ad.ravel):
            with pytest.raises(ad.DifferentiationError, match="too many or too long"):
                call(tree)


class SelfDict(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class MirrorDict(dict):
    def __init__(self, **items):
        super().__init__(items)
        vars(self).update(items)


@pytest.mark.parametrize("cls", [SelfDict, MirrorDict])
def test_a_dict_whose_items_are_attributes(cls):
    given = cls(k=3.0)
    g = ad.grad(lambda p: p.k * p["k"])(given)
    assert (g.k, g["k"], given.k, ad.tree_map(np.negative, given).k) == (6.0, 6.0, 3.0, -3.0)


def test_floats_beside_the_items_of_a_collection_are_refused():
    given = MirrorDict(k=3.0)
    given.scale = 2.0
    with pytest.raises(ad.DifferentiationError, match="attribute scale"):
        ad.grad(lambda p: p.scale * p.k)(given)


def test_an_object_that_holds_a_frozen_distribution():
    stats = pytest.importorskip("scipy.stats")
    model = Mass(3.0)
    model.prior = stats.norm(1.0, 2.0)
    g = ad.grad(lambda m: m.prior.logpdf(m.x))(model)
    np.testing.assert_allclose([g.x, *g.prior.args], [-0.5, 0.5, 0.0], atol=1e-12)


def test_a_simple_namespace():
    given = types.SimpleNamespace(k=3.0, n=2)
    assert vars(ad.grad(lambda p: p.k**p.n)(given)) == {"k": 6.0, "n": None}
    assert ad.tree_map(np.negative, given) == types.SimpleNamespace(k=-3.0, n=2)


def test_the_mappings_of_collections_are_objects():
    assert ad.grad(lambda p: p["k"] ** 2)(collections.UserDict(k=3.0)).data == {"k": 6.0}


def test_a_module_named_like_one_of_pythons(tmp_path, monkeypatch):
    (tmp_path / "wave.py").write_text("class Medium:\n    def __init__(self): self.c = 3.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "wave", raising=False)
    medium = importlib.import_module("wave").Medium()
    assert ad.grad(lambda pair: pair[0].c * pair[1])((medium, 2.0))[0].c == 2.0
    del sys.modules["wave"]


@pytest.mark.parametrize("tree", [[1.0], (1, 2), {"a": 1.0}])
def test_a_tree_that_doubles_at_each_level_is_refused(tree):
    for _ in range(40):
        tree = (tree, tree) if type(tree) is tuple else [tree, tree]
    with pytest.raises(ad.DifferentiationError, match="too many"):
        ad.grad(len)(tree)


def test_a_rule_lasts_as_long_as_its_closure():
    def made(data):
        def scale(v):
            return data * v

        ad.defvjp(scale)(lambda v: (scale(v), lambda g: (7.0 * g,)))
        return scale

    kept, dropped = made(np.array(2.0)), weakref.ref(made(np.array(2.0)))
    functools.update_wrapper(kept, made(np.array(3.0)))
    gc.collect()
    assert dropped() is None
    assert ad.grad(kept)(1.0) == 7.0
