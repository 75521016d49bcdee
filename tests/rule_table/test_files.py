"""Active values may be saved, but do not come back as constants."""

import io
import os

import numpy as np
import pytest

import adcompiler as ad


def by_archive(folder, y):
    np.savez_compressed(folder / "state", u=y)
    return np.load(folder / "state.npz")["u"]


def read_natively(path):
    with open(path) as file:
        return np.array([float(line) for line in file])


def by_text_and_another_name(folder, y):
    np.savetxt(str(folder / "new.txt"), y)
    os.replace(folder / "new.txt", folder / "state.txt")
    return read_natively(folder / "state.txt")


def by_open_file(folder, y):
    with open(folder / "raw", "wb") as file:
        y.tofile(file)
    try:
        return np.fromfile(folder / "raw")
    except Exception:
        return 0.0


def by_buffer(folder, y):
    np.save(buffer := io.BytesIO(), y)
    buffer.seek(0)
    return np.load(buffer)


@pytest.mark.parametrize("trip", [by_archive, by_text_and_another_name, by_open_file, by_buffer])
def test_reading_saved_values_back_is_refused(tmp_path, trip):
    def f(x):
        return np.sum(x * trip(tmp_path, x * x))

    for derivative in (ad.grad(f), lambda x: ad.jvp(f, (x,), (x,))):
        with pytest.raises(ad.DifferentiationError, match="read back"):
            derivative(np.ones(2))


def test_logs_and_constants_come_and_go(tmp_path):
    def f(x):
        for _ in range(2):
            np.save(tmp_path / "log.npy", x * x)
            with open(tmp_path / "log.txt", "a") as file:
                np.savetxt(file, x)
        np.save(tmp_path / "reused.npy", x)
        np.save(tmp_path / "reused.npy", ad.stop_gradient(3 * x))
        return np.sum(x * np.load(tmp_path / "reused.npy"))

    np.testing.assert_array_equal(ad.grad(f)(np.array([1.0, 2.0])), [3.0, 6.0])
    earlier = ad.grad(lambda x: np.sum(x * np.load(tmp_path / "log.npy")))(np.ones(2))
    np.testing.assert_array_equal(earlier, [1.0, 4.0])
