import numpy as np
from scipy.spatial.transform import Rotation

from adcompiler.rules.scipy import rotations
from adcompiler.rules.shared.scipy_private import present
from samples import positive, real, sample

VECTORS = real(3, 3)
OTHERS = Rotation.from_rotvec(real(3, 3, seed=1))
AXES = np.eye(3)[[2, 0, 2]]


def turned(v):
    return Rotation.from_rotvec(v)


def assigned(v):
    rotations = turned(v)
    rotations[1] = turned(v[0] * v[2])
    return rotations.as_matrix()


USES = {
    "align_vectors": lambda v: Rotation.align_vectors(v, OTHERS.apply(VECTORS))[0].as_matrix(),
    "apply": lambda v: turned(v[0]).apply(v, inverse=True),
    "as_davenport": lambda v: turned(v).as_davenport(AXES, "e"),
    "as_euler": lambda v: turned(v).as_euler("ZYX"),
    "as_matrix": lambda v: turned(v).as_matrix(),
    "as_mrp": lambda v: turned(v).as_mrp(),
    "as_quat": lambda v: turned(4 * v).as_quat(canonical=True),
    "as_rotvec": lambda v: Rotation.from_mrp(v * [[1], [1e-3], [3]]).as_rotvec(),
    "compose_quat": lambda v: (turned(v) * OTHERS).as_quat(),
    "from_davenport": lambda v: Rotation.from_davenport(AXES, "i", v).as_quat(),
    "from_euler": lambda v: Rotation.from_euler("xyz", 30 * v, degrees=True).as_quat(),
    "from_matrix": lambda v: Rotation.from_matrix(
        [np.eye(3) + v - VECTORS, 3 * np.eye(3) + v]
    ).as_quat(),
    "from_mrp": lambda v: Rotation.from_mrp(v).as_quat(),
    "from_quat": lambda v: Rotation.from_quat(np.append(v[0], 1.0)).as_quat(),
    "from_rotvec": lambda v: turned(v - VECTORS * [[0], [1], [0.99]]).as_quat(),
    "inv": lambda v: turned(v).inv().as_quat(),
    "magnitude": lambda v: turned(v).magnitude(),
    "mean": lambda v: turned(v).mean(positive(3)).as_matrix(),
    "pow": lambda v: (turned(v) ** v[0, 0]).as_quat(),
    "setitem": assigned,
}
if hasattr(rotations, "compiled"):
    for name, use in USES.items():
        sample(tuple(present(rotations.compiled, name)), VECTORS, via=use)
    for name in ("from_rotvec", "as_rotvec", "from_matrix", "pow"):
        sample(tuple(present(rotations.written, name)), VECTORS, via=USES[name])
