"""Derivatives through tasks on threads, processes and a local Dask cluster."""

import contextlib
import gc
import itertools
import multiprocessing
import multiprocessing.pool
import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    as_completed,
    wait,
)
from dataclasses import dataclass, field

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import check

import adcompiler as ad
from adcompiler import table
from adcompiler.runtime import sites

SPAWN = multiprocessing.get_context("spawn")
X = np.linspace(0.5, 1.5, 6)
SETTINGS = {}


@pytest.fixture(scope="module")
def threads():
    with ThreadPoolExecutor(3) as made:
        yield made


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, mp_context=SPAWN) as made:
        yield made


@pytest.fixture(scope="module")
def pool():
    with SPAWN.Pool(1) as made:
        yield made


@pytest.fixture(scope="module")
def dask():
    distributed = pytest.importorskip("distributed")
    with distributed.Client(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as made:
        yield made


@pytest.fixture
def executor(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def own_rules():
    before = set(table.USER_RULES)
    yield
    for target in set(table.USER_RULES) - before:
        del table.USER_RULES[target]
    table.version += 1


def on(*names):
    return pytest.mark.parametrize("executor", names, indirect=True)


everywhere = on("threads", "processes", "pool", "dask")
both_kinds = on("threads", "processes")


def summed(task, executor, **options):
    return lambda x: sum(ad.parallel_map(task, x, executor=executor, **options))


def squared(task, executor):
    """Its tasks get unequal seeds, so the backward pass has to go back to the workers."""
    return lambda x: sum(y * y for y in ad.parallel_map(task, x, executor=executor))


def cube(y):
    return y**3


def product(a, b):
    return a * np.sin(b)


def place():
    return os.getpid(), threading.get_ident()


# Results


@everywhere
def test_outside_a_derivative_it_is_a_map(executor):
    assert ad.parallel_map(lambda a, b: a - b, range(70), range(99), executor=executor) == [0] * 70
    assert ad.parallel_map(cube, [], executor=executor) == []


def test_wrong_calls():
    with pytest.raises(TypeError, match="executor has to be"):
        ad.parallel_map(cube, X, executor=ThreadPoolExecutor)
    with pytest.raises(ValueError, match="chunksize"):
        ad.parallel_map(cube, X, chunksize=0)
    with pytest.raises(TypeError, match="iterable"):
        ad.parallel_map(cube)
    with pytest.raises(TypeError, match="function"):
        ad.parallel_map(X, cube)


@everywhere
def test_captures_items_and_views_in_all_modes(executor):
    def loss(w, x, a):
        head = w[:2]

        def task(row, scale):
            return {"h": np.tanh(w * row) * a, "s": scale * np.sum(head * row[1:]), "same": row}

        parts = ad.parallel_map(task, x, [a, 2.0], executor=executor)
        return sum(np.sum(p["h"] * p["same"]) * p["s"] for p in parts)

    check(loss, X[:3], X.reshape(2, 3), 0.7)


@both_kinds
def test_third_order(executor):
    def total(a):
        return sum(ad.parallel_map(lambda y: np.sin(a * y), X[:2], executor=executor)) * a

    def second_by_forward(a):
        return ad.jvp(lambda b: ad.jvp(total, (b,), (1.0,))[1], (a,), (1.0,))[1]

    y = X[:2]
    want = np.sum(-3 * y**2 * np.sin(0.7 * y) - 0.7 * y**3 * np.cos(0.7 * y))
    assert_allclose(ad.grad(ad.grad(ad.grad(total)))(0.7), want)
    assert_allclose(ad.grad(second_by_forward)(0.7), want)


@both_kinds
def test_complex_and_single_precision(executor):
    z = X * (1 + 2j)
    assert_allclose(ad.grad(summed(lambda y: abs(y) ** 2, executor))(z), 2 * z)
    found = ad.grad(summed(cube, executor))(X.astype(np.float32))
    assert found.dtype == np.float32
    assert_allclose(found, 3 * X**2, rtol=1e-5)


@both_kinds
def test_a_pullback_serves_many_seeds(executor):
    _, pullback = ad.vjp(lambda x: ad.parallel_map(lambda y: y * x[0], x, executor=executor), X)
    for seeds in (np.ones(6), np.arange(6.0), np.full(6, 2.0)):
        want = seeds * X[0]
        want[0] += seeds @ X
        assert_allclose(pullback(list(seeds))[0], want)


@both_kinds
def test_the_caller_may_write_to_inputs_and_results_afterwards(executor):
    def loss(x):
        data = np.ones(6)
        parts = ad.parallel_map(lambda k: np.sin(k * x * data), [1, 2], executor=executor)
        parts[0][1] = x[2]
        x[:3] = 0.0
        data[:] = 5.0
        return np.sum(parts[0] * parts[1]) + np.sum(x * x)

    check(loss, X, order=1)


@both_kinds
def test_maps_and_derivatives_inside_tasks(executor):
    def loss(x):
        def task(a):
            inner = ad.parallel_map(lambda b: np.sin(a * b), x)
            return sum(inner) * ad.grad(product, 1)(x[0], a)

        return sum(y * y for y in ad.parallel_map(task, x, executor=executor))

    check(loss, X[:2])


@both_kinds
def test_checkpoints_inside_and_around_tasks(executor):
    def task(y):
        for _ in ad.checkpoint(range(3)):
            y = np.sin(y)
        return ad.checkpoint(cube)(y)

    check(lambda x: ad.checkpoint(squared(task, executor))(x), X[:2], order=1)


def test_nested_maps_do_not_starve_the_default_threads():
    def total(x):
        return sum(ad.parallel_map(lambda k: sum(ad.parallel_map(cube, x)), range(64)))

    assert_allclose(ad.grad(total)(X[:2]), 64 * 3 * X[:2] ** 2)


@both_kinds
def test_zero_wins_and_infinities_are_traced(executor):
    def root(y):
        return np.sqrt(y)

    x = np.array([0.0, 4.0])
    assert_array_equal(ad.grad(lambda x: 0.0 * summed(root, executor)(x))(x), [0.0, 0.0])
    with pytest.warns(RuntimeWarning, match=r"began at .*np\.sqrt\(y\)"):
        assert_array_equal(ad.grad(summed(root, executor))(x), [np.inf, 0.25])


def test_the_sum_does_not_depend_on_the_number_of_processes(processes, pool, dask):
    data = np.random.default_rng(0).normal(size=(70, 3))

    def loss(w, executor):
        return sum(ad.parallel_map(lambda row: np.sin(row @ w), data, executor=executor))

    found = {ad.grad(loss)(X[:3], executor).tobytes() for executor in (processes, pool, dask)}
    assert len(found) == 1


# Effects and shared state


@everywhere
def test_effects_happen_once_and_random_draws_are_right(executor, tmp_path):
    log = tmp_path / "log"

    def task(y):
        noise = np.random.default_rng().normal()
        with open(log, "a") as file:
            file.write(".")
        return noise * y, noise

    def loss(x):
        parts = ad.parallel_map(task, x, executor=executor)
        return sum(k * value for k, (value, _) in enumerate(parts)), [n for _, n in parts]

    found, noise = ad.grad(loss, has_aux=True)(np.zeros(6))
    assert_allclose(found, np.arange(6) * noise)
    assert log.read_text() == "." * 6


@both_kinds
def test_a_draw_inside_one_region_is_not_repeated(executor):
    def task(y):
        return y * np.sum(np.random.normal(size=50) * np.cos(y - y))

    y, pullback = ad.vjp(lambda x: ad.parallel_map(task, x, executor=executor), X)
    assert_allclose(pullback(list(X))[0], y)


@everywhere
def test_the_backward_pass_runs_on_the_workers(executor, tmp_path):
    log = tmp_path / "log"

    def note(g):
        with open(log, "a") as file:
            print(place(), file=file)
        return min(g, 1.0)

    found = ad.grad(lambda x: 5 * summed(lambda y: ad.hook(note, y), executor)(x))(X)
    assert_array_equal(found, np.ones(6))
    places = log.read_text().splitlines()
    assert len(places) == 6
    assert str(place()) not in places


@both_kinds
def test_a_write_to_a_shared_array_is_refused(executor):
    def loss(x):
        out = np.zeros(6)

        def task(i):
            out[i] = x[i] ** 2

        with contextlib.suppress(Exception):
            ad.parallel_map(task, range(6), executor=executor)
        return np.sum(out)

    for derivative in (ad.grad(loss), lambda x: ad.jvp(loss, (x,), (x,))):
        with pytest.raises(ad.DifferentiationError, match="shares") as caught:
            derivative(X)
        assert "task" in str(caught.value)


def stores_its_results(x, executor):
    out = {}
    ad.parallel_map(lambda i: out.update({i: x[i] ** 2}), range(6), executor=executor)
    return sum(out.values())


def test_threads_may_store_results_in_shared_containers(threads):
    check(lambda x: stores_its_results(x, threads), X)


def test_processes_may_not(processes):
    with pytest.raises(ad.DifferentiationError, match="would never see the write"):
        ad.grad(stores_its_results)(X, processes)


def test_results_stored_by_a_task_that_is_never_asked_for_them():
    def loss(x):
        out = []
        with ThreadPoolExecutor(2) as pool:
            for y in x:
                pool.submit(lambda y: out.append(y * y), y)
        return sum(out)

    assert_allclose(ad.grad(loss)(X), 2 * X)


def test_a_running_total_that_threads_share_is_refused(threads):
    def loss(x):
        total, lock = 0.0, threading.Lock()

        def task(y):
            nonlocal total
            with lock:
                total += y * y

        ad.parallel_map(task, x, executor=threads)
        return total

    with pytest.raises(ad.DifferentiationError, match=r"another thread(.|\n)*total \+= y"):
        ad.grad(loss)(X)


@pytest.mark.parametrize("kind", [queue.Queue, queue.SimpleQueue])
def test_values_that_pass_through_a_queue(threads, kind):
    def to_a_running_task(x):
        box, waiting = kind(), threading.Event()
        future = threads.submit(lambda: waiting.set() or 2 * box.get(timeout=60))
        waiting.wait(60)
        box.put(x * x)
        return future.result()

    def from_a_running_task(x):
        box, waiting = kind(), threading.Event()

        def consume():
            waiting.set()
            return 2 * box.get(timeout=60)

        threads.submit(lambda: waiting.wait(60) and box.put(x * x))
        return consume()

    with pytest.raises(ad.DifferentiationError, match="another thread"):
        ad.grad(to_a_running_task)(3.0)
    assert ad.grad(from_a_running_task)(3.0) == 12.0


def scaled_by_a_global(y):
    return SETTINGS["scale"] * y


def sets_a_global(a, executor):
    SETTINGS["scale"] = a
    return a * sum(ad.parallel_map(scaled_by_a_global, [a, 2.0], executor=executor))


def test_an_active_global(threads, processes):
    assert ad.grad(sets_a_global)(3.0, threads) == 39.0
    with pytest.raises(ad.DifferentiationError, match="scaled_by_a_global reaches .* a global"):
        ad.grad(sets_a_global)(3.0, processes)


def test_an_active_value_for_an_initializer_is_refused():
    def loss(a):
        with ProcessPoolExecutor(1, SPAWN, SETTINGS.__setitem__, ("scale", a)) as pool:
            return sum(pool.map(scaled_by_a_global, [1.0]))

    with pytest.raises(ad.DifferentiationError, match="initializer"):
        ad.grad(loss)(2.0)


class PickledAsText:
    def __init__(self, value):
        self.value = float(value)

    def __reduce__(self):
        return PickledAsText, (repr(self.value),)


def test_a_value_that_pickling_would_detach_is_refused(processes):
    def loss(holder):
        return sum(ad.parallel_map(lambda y: holder.value * y, X, executor=processes))

    with pytest.raises(ad.DifferentiationError, match="lost when .* pickled"):
        ad.grad(loss)(PickledAsText(2.0))


# Failures


class OutOfRange(Exception):
    def __init__(self, value, limit):
        super().__init__(f"more than {limit}")
        self.limit = limit


def limited(y):
    if y > 1.2:
        raise OutOfRange(y, 1.2)
    return y * y


@everywhere
def test_an_exception_keeps_its_type_and_its_line(executor):
    gradient = ad.grad(summed(limited, executor))
    with pytest.raises(OutOfRange, match="more than 1.2") as caught:
        gradient(X)
    assert caught.value.limit == 1.2
    assert "raise OutOfRange(y, 1.2)" in "".join(traceback.format_exception(caught.value))
    assert_allclose(gradient(X / 2), X)


@both_kinds
def test_a_refusal_in_a_task_shows_the_chain_and_cannot_be_swallowed(executor):
    def task(y):
        try:
            return float.fromhex(y.hex())
        except Exception:
            return 0.0

    def loss(x):
        return sum(ad.parallel_map(task, x, executor=executor))

    with pytest.raises(ad.DifferentiationError, match=r"in loss .*\n.* in task"):
        ad.grad(loss)(X)


@everywhere
def test_a_task_may_exit(executor):
    with pytest.raises(SystemExit):
        ad.grad(summed(lambda y: sys.exit(3), executor))(X)
    assert_allclose(ad.grad(summed(cube, executor))(X), 3 * X**2)


class Guarded:
    def __init__(self):
        self.lock = threading.Lock()


def test_what_cannot_be_pickled_is_named(processes):
    model = Guarded()
    with pytest.raises(pickle.PicklingError, match=r"model\.lock, a _thread\.lock"):
        ad.grad(summed(lambda y: y if model else 0.0, processes))(X)
    with pytest.raises(pickle.PicklingError, match=r"Guarded\.lock"):
        ad.grad(lambda x: ad.parallel_map(lambda y: Guarded(), x, executor=processes))(X)


def dies_once(y, marker):
    with contextlib.suppress(FileExistsError):
        os.mkdir(marker)
        os._exit(1)
    return y * y


@pytest.mark.parametrize("kind", [lambda: ProcessPoolExecutor(1, SPAWN), lambda: SPAWN.Pool(1)])
def test_a_dead_worker_is_an_error(kind, tmp_path):
    marker = str(tmp_path / "died")
    with kind() as made, pytest.raises(BrokenExecutor):
        ad.grad(summed(lambda y: dies_once(y, marker), made))(X)


def test_dask_retries_after_a_death(dask, tmp_path):
    marker = str(tmp_path / "died")
    assert_allclose(ad.grad(squared(lambda y: dies_once(y, marker), dask))(X), 4 * X**3)
    assert os.path.exists(marker)


# What travels


def doubled(y):
    return 2.0 * y


@on("processes", "dask")
def test_the_latest_rule_for_an_importable_target_applies(executor):
    gradient = ad.grad(summed(doubled, executor))
    assert_allclose(gradient(X), 2.0)
    for slope in (5.0, 7.0):
        ad.defvjp(doubled)(lambda y, slope=slope: (2.0 * y, lambda dy: (slope * dy,)))
        assert_allclose(gradient(X), slope)
    del table.USER_RULES[doubled]
    assert_allclose(gradient(X), 2.0)


class Scaler:
    def __call__(self, y):
        return 2.0 * y

    def apply(self, y):
        return 2.0 * y


@ad.differentiable
def decorated(y):
    return 2.0 * y


SCALER = Scaler()
HIDDEN = {"double": lambda y: 2.0 * y}


def calls_the_globals(y):
    return SCALER(y) + decorated(y)


def calls_the_hidden(y):
    return HIDDEN["double"](y)


def test_rules_for_objects_methods_and_decorated_functions(processes):
    local = Scaler()
    for target in (SCALER, decorated, local, local.apply, HIDDEN["double"]):
        ad.defvjp(target)(lambda y: (2.0 * y, lambda dy: (5.0 * dy,)))
    assert_allclose(ad.grad(summed(calls_the_globals, processes))(X), 10.0)
    assert_allclose(ad.grad(summed(local, processes))(X), 5.0)
    assert_allclose(ad.grad(summed(local.apply, processes))(X), 5.0)
    with pytest.raises(ad.DifferentiationError, match="calls_the_hidden reaches .* a rule"):
        ad.grad(summed(calls_the_hidden, processes))(X)


def test_a_rule_that_cannot_travel_matters_only_if_it_is_used(processes):
    lock = threading.Lock()
    ad.defvjp(doubled)(lambda y: (2.0 * y, lambda dy: (dy if lock else None,)))
    assert_allclose(ad.grad(summed(cube, processes))(X), 3 * X**2)
    with pytest.raises(ad.DifferentiationError, match="rule for .*doubled.* lock"):
        ad.grad(summed(doubled, processes))(X)


@on("processes", "dask")
def test_local_classes_and_their_rules(executor):
    @dataclass
    class Pair:
        a: float
        notes: list = field(default_factory=list)

        def read(self):
            return self.a

    method = Pair.read
    ad.defvjp(Pair.read)(lambda self: (self.a, lambda dy: (Pair(10 * dy),)))

    def loss(x):
        pairs = ad.parallel_map(lambda y: Pair(Pair(y * y).read()), x, executor=executor)
        assert all(type(pair) is Pair for pair in pairs)
        return sum(pair.a for pair in pairs)

    assert_allclose(ad.grad(loss)(X), 20 * X)
    assert Pair.read is method


class Metered(Executor):
    """Runs jobs elsewhere, and notes the size of what goes there and back."""

    def __init__(self, inner):
        self.inner, self.sizes = inner, []

    def submit(self, job):
        future = self.inner.submit(job)
        self.sizes.append((len(pickle.dumps(job)), len(pickle.dumps(future.result()))))
        return future


def test_captured_data_travels_once_for_each_chunk_and_pass(processes):
    data, meter = np.linspace(0, 1, 100_000), Metered(processes)

    def loss(a, power):
        def task(k):
            return np.sum(np.sin(a * k * data))

        parts = ad.parallel_map(task, range(8), executor=meter, chunksize=4)
        return sum(part**power for part in parts)

    for power, jobs in ((1, 2), (2, 4)):
        meter.sizes.clear()
        found = ad.grad(loss)(0.3, power)
        k = np.arange(8)[:, None]
        values, slopes = np.sin(0.3 * k * data).sum(1), (k * data * np.cos(0.3 * k * data)).sum(1)
        assert_allclose(found, power * values ** (power - 1) @ slopes)
        assert len(meter.sizes) == jobs
        assert all(
            there < 1.2 * data.nbytes and back < 0.1 * data.nbytes for there, back in meter.sizes
        )


def count_guards():
    return sum(sum(map(len, x.guards)) for x in gc.get_objects() if type(x) is sites.Site)


def test_a_worker_compiles_a_closure_once(pool):
    def loss(x):
        return sum(ad.parallel_map(lambda y: np.sin(y * x[0]), x, executor=pool))

    ad.grad(loss)(X)
    before = pool.apply(count_guards)
    ad.grad(loss)(X + 1)
    assert pool.apply(count_guards) == before


CELL = """
import multiprocessing, pickle
import numpy as np
import adcompiler as ad

SCALE = 2.0

class Model:
    def __init__(self, w):
        self.w = w
    def __call__(self, y):
        return SCALE * step(self.w * y) ** 2

@ad.differentiable
def step(y):
    return y

ad.defvjp(step)(lambda y: (y, lambda dy: (10 * dy,)))

def loss(model, pool):
    return sum(pool.map(model, [1.0, 2.0]))

def through_a_global(a, pool):
    global SHIFT
    SHIFT = a * a
    return sum(pool.map(lambda y: SHIFT * y, [1.0, 2.0]))

for method in multiprocessing.get_all_start_methods()[:2]:
    with multiprocessing.get_context(method).Pool(1) as pool:
        for SCALE in (2.0, 3.0):
            assert ad.grad(loss)(Model(1.0), pool).w == 100 * SCALE
        assert ad.grad(through_a_global)(2.0, pool) == 12.0
        assert pool.apply(ad.grad(lambda y: Model(1.0)(y)), (1.0,)) == 60.0
"""


def test_functions_from_a_notebook():
    """As in IPython, the text is only in `linecache`, and `__main__` has no file."""
    run = (
        "import linecache, sys; text = sys.argv[1]\n"
        "linecache.cache['<cell>'] = len(text), None, text.splitlines(True), '<cell>'\n"
        "exec(compile(text, '<cell>', 'exec'))"
    )
    subprocess.run([sys.executable, "-c", run, CELL], check=True, timeout=120)


def test_a_gradient_function_can_be_pickled(processes):
    scale = 3.0
    gradient = ad.value_and_grad(ad.grad(lambda y: scale * y**3))
    assert processes.submit(gradient, 2.0).result() == (36.0, 36.0)
    assert pickle.loads(pickle.dumps(gradient))(2.0) == (36.0, 36.0)


def test_many_threads_make_the_first_call_together():
    def one_region(x):
        total = 0.0
        for y in x:
            total += np.sin(y) * y
        return total

    def many_regions(x):
        with contextlib.nullcontext():
            return sum(np.sin(y) * y for y in x)

    barrier = threading.Barrier(8)

    def call(gradient, x):
        barrier.wait(60)
        return gradient(x)

    inputs = [X * k for k in range(8)]
    with ThreadPoolExecutor(8) as callers:
        for f in (one_region, many_regions):
            found = list(callers.map(call, [ad.grad(f)] * 8, inputs))
            assert_allclose(found, [np.sin(x) + x * np.cos(x) for x in inputs])


def test_importing_the_package_imports_no_engine():
    heavy = "{'cloudpickle', 'dask', 'distributed', 'multiprocessing', 'numba', 'scipy'}"
    code = f"import sys, adcompiler; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


# Unmodified code


@both_kinds
def test_submit_and_map(executor):
    def loss(x):
        futures = [executor.submit(product, y, b=x[0]) for y in x]
        wait(futures[:1])
        first = futures[0].result() * futures[0].result()
        rest = [future.result() for future in as_completed(futures[1:])]
        return first + sum(rest) * sum(executor.map(product, x, x[::-1], timeout=60))

    check(loss, X[:3])


@both_kinds
def test_a_failed_future_can_be_passed_over(executor):
    def loss(x):
        total = 0.0
        for future in [executor.submit(limited, y) for y in x]:
            if future.exception() is None:
                total += future.result()
        return total

    assert_allclose(ad.grad(loss)(X), np.where(X > 1.2, 0, 2 * X))


@pytest.mark.parametrize("kind", [multiprocessing.pool.ThreadPool, SPAWN.Pool])
def test_a_pool_that_is_closed_before_the_backward_pass(kind):
    def loss(x):
        with kind(1) as pool:
            cubes, products = pool.map(cube, x), pool.starmap(product, zip(x, x, strict=True))
            pool.close()
            pool.join()
        return np.dot(cubes, products)

    assert_allclose(ad.grad(loss)(X), 4 * X**3 * np.sin(X) + X**4 * np.cos(X))


def test_the_executor_of_a_dask_client(dask):
    def loss(x):
        executor = dask.get_executor()
        return sum(executor.map(cube, x)) * executor.submit(cube, x[0]).result()

    check(loss, X[:2], order=1)


def test_a_dask_future_as_an_argument_is_its_value(dask):
    data = dask.scatter(np.array([2.0, 3.0]))

    def loss(x):
        return dask.get_executor().submit(np.dot, x, data).result()

    assert_allclose(ad.grad(loss)(X[:2]), [2.0, 3.0])


@pytest.mark.filterwarnings("error:Sending large graph")
def test_large_data_goes_round_the_graph_of_dask(dask):
    data = np.ones(1_500_000)

    def loss(a):
        return sum(ad.parallel_map(lambda k: k * a * data.sum(), [2.0], executor=dask))

    assert ad.grad(loss)(1.0) == 3e6


@pytest.mark.skipif(sys.version_info < (3, 14), reason="new in Python 3.14")
def test_a_buffered_map_takes_an_endless_iterable(threads):
    def loss(a):
        terms = threads.map(lambda k: a**k, itertools.count(), buffersize=2)
        return sum(itertools.islice(terms, 5))

    assert ad.grad(loss)(2.0) == 1 + 4 + 12 + 32


@pytest.mark.skipif(sys.version_info < (3, 14), reason="new in Python 3.14")
def test_a_pool_of_interpreters_takes_only_constants():
    from concurrent.futures import InterpreterPoolExecutor

    with InterpreterPoolExecutor(1) as executor:
        assert ad.grad(lambda x: x * executor.submit(abs, -2).result())(1.0) == 2.0
        with pytest.raises(ad.DifferentiationError, match="second interpreter"):
            ad.grad(lambda x: executor.submit(abs, x).result())(1.0)


def test_other_ways_to_start_work_are_refused(threads, pool, dask):
    def by_callback(x):
        out, done = [], threading.Event()
        future = threads.submit(lambda: done.wait(0.2) or x * x)
        future.add_done_callback(lambda f: (out.append(2 * f.result()), done.set()))
        done.wait(30)
        return out[0]

    def by_thread(x):
        out = []
        thread = threading.Thread(target=lambda: out.append(x * x))
        thread.start()
        thread.join()
        return out[0]

    for loss in (
        lambda x: sum(pool.imap(cube, [x])),
        lambda x: pool.apply_async(cube, (x,)).get(),
        lambda x: dask.submit(cube, x).result(),
        lambda x: threads.submit(threads.submit(cube, x).result).result(),
        by_callback,
        by_thread,
    ):
        with pytest.raises(ad.DifferentiationError):
            ad.grad(loss)(2.0)
