"""Active values may be saved, but do not come back as constants."""

import io
import os
import tempfile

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
    return np.load(io.BytesIO(buffer.getvalue()))


def by_text_buffer(folder, y):
    np.savetxt(buffer := io.StringIO(), y)
    buffer.seek(0)
    return np.loadtxt(buffer)


def by_descriptor_and_moved_folder(folder, y):
    inner = tempfile.mkdtemp(dir=folder)
    descriptor, name = tempfile.mkstemp(dir=inner)
    with os.fdopen(descriptor, "wb") as file:
        np.save(file, y)
    os.rename(inner, f"{inner}.done")
    return np.load(name.replace(inner, f"{inner}.done"))


def by_tasks(folder, y):
    ad.parallel_map(lambda path: np.save(path, y), [folder / "part.npy"])
    return ad.parallel_map(np.load, [folder / "part.npy"])[0]


@pytest.mark.parametrize(
    "trip",
    [
        by_archive,
        by_text_and_another_name,
        by_open_file,
        by_buffer,
        by_text_buffer,
        by_descriptor_and_moved_folder,
        by_tasks,
    ],
)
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
        np.savetxt(io.StringIO(), x)
        np.save(tmp_path / "gone.npy", x)
        os.remove(tmp_path / "gone.npy")
        (tmp_path / "note.txt").write_text("a new file may get the inode of the old one")
        (tmp_path / "note.txt").read_text()
        np.save(tmp_path / "reused.npy", x)
        np.save(tmp_path / "reused.npy", ad.stop_gradient(3 * x))
        return np.sum(x * np.load(tmp_path / "reused.npy"))

    np.testing.assert_array_equal(ad.grad(f)(np.array([1.0, 2.0])), [3.0, 6.0])
    earlier = ad.grad(lambda x: np.sum(x * np.load(tmp_path / "log.npy")))(np.ones(2))
    np.testing.assert_array_equal(earlier, [1.0, 4.0])
