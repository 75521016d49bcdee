import numpy as np
from scipy import signal

from samples import real, sample

B, A = np.array([0.4, 1.2]), np.array([1.0, 0.5, 0.3])

sample(signal.normalize, B, A, via=lambda b, a: signal.normalize(b, np.append(0.0, a)))
sample(signal.freqresp, B, A, via=lambda b, a: signal.freqresp((b, a), [0.5, 1.5])[1])
sample(signal.lfilter_zi, B, A, via=signal.lfilter_zi)
sample(signal.lfiltic, B, A, real(2), via=signal.lfiltic)
sample(signal.lsim, np.zeros(3), via=lambda u: signal.lsim((B, A), u, [0, 1, 2], B)[1:])
sample(signal.lp2hp, B, A, 1.5, via=signal.lp2hp)
