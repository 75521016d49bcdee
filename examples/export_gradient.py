"""Write a gradient to a file that needs only NumPy, and run it where adcompiler is barred.

The command line writes the same file:

    adcompiler dump examples/export_gradient.py:energy --args "np.ones((3, 2))" -o springs.py
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

import adcompiler as ad

USE = """
import sys
sys.modules["adcompiler"] = None  # so that importing it would fail

import numpy as np
from springs import energy_value_and_grad

value, gradient = energy_value_and_grad(np.array([[0.0, 0.0], [3.0, 0.0], [3.0, 2.0]]))
print(value, gradient.tolist())
"""


def energy(points):
    """Of a chain of springs, each of length 1 at rest."""
    lengths = np.linalg.norm(points[1:] - points[:-1], axis=1)
    return 0.5 * np.sum((lengths - 1) ** 2)


def main():
    # The example fixes the rank and the dtype, but not the lengths.
    Path("springs.py").write_text(ad.source(energy, np.ones((3, 2))), encoding="utf-8")
    printed = subprocess.check_output([sys.executable, "-c", USE], text=True)
    print(f"saved springs.py, which gives {printed}", end="")
    return printed


if __name__ == "__main__":
    main()
