from adcompiler.ir import primitives as p
from samples import sample

sample((p.larger, p.smaller), 0.3, 0.8)
sample((p.larger, p.smaller), 0.9, -0.2)
