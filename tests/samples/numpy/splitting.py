import numpy as np

from samples import real, sample

sample((np.split, np.vsplit, np.hsplit, np.dsplit), real(2, 4, 2), 2)
sample((np.split, np.array_split), real(2, 5), [1, 4], axis=-1)
sample(np.split, real(5), np.array([2, 3]))
sample(np.array_split, real(5), 3)
