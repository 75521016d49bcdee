import numpy as np
from scipy import signal

from samples import real, sample

B, A = np.array([0.4, 1.2]), np.array([1.0, 0.5, 0.3])
PAIR = np.array([1j, -1j])

sample(signal.normalize, B, A, via=lambda b, a: signal.normalize(b, np.append(0.0, a)))
sample(signal.freqresp, B, A, via=lambda b, a: signal.freqresp((b, a), [0.5, 1.5])[1])
sample(signal.lfilter_zi, B, A, via=signal.lfilter_zi)
sample(signal.lfiltic, B, A, real(2), via=signal.lfiltic)
sample(signal.lsim, np.zeros(3), via=lambda u: signal.lsim((B, A), u, [0, 1, 2], B)[1:])
sample(signal.lp2hp, B, A, 1.5, via=signal.lp2hp)
sample(signal._waveforms._chirp_phase, B, 1.0, 2.0, 1.5, via=lambda *a: signal.chirp(*a, "log"))
if hasattr(signal, "_polyutils"):
    sample(signal._polyutils.poly, B, via=lambda r: signal.zpk2tf([], r[0] + r[1] * PAIR, 1.0))
