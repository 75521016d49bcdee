"""Hessian-vector products beside autograd's, with respect to each workload's first argument."""

from functools import partial

from run import duration, interleave, pin_malloc  # first, because it limits the threads of BLAS

import autograd
import numpy as np
from peers import autograd_ports, leaves, tree_map
from workloads import WORKLOADS

import adcompiler


def main() -> None:
    pin_malloc()
    print(f"{'hvp':12} {'adcompiler':>11} {'autograd':>11} {'speed-up':>9}")
    for name in ("logistic", "mlp", "heat"):
        rng = np.random.default_rng(0)
        x, *rest = WORKLOADS[name].args(rng)
        v = tree_map(lambda leaf, rng=rng: rng.normal(size=leaf.shape), x)
        peer = autograd.make_hvp(autograd_ports()[name])
        calls = {
            "ours": partial(adcompiler.hvp(WORKLOADS[name].fn), x, v, *rest),
            "theirs": lambda peer=peer, x=x, v=v, rest=rest: peer(x, *rest)[0](v),
        }
        for ours, theirs in zip(*(leaves(call()) for call in calls.values()), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-12)
        ours, theirs = interleave(calls).values()
        print(f"{name:12} {duration(ours):>11} {duration(theirs):>11} {theirs / ours:9.2f}")


if __name__ == "__main__":
    main()
