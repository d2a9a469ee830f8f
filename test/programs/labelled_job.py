"""One early peak, a mark and a phase with awkward names, and then many small allocations.

usage: labelled_job.py PEAK_BYTES ALLOCATIONS LABELS_LIBRARY
"""

import ctypes
import sys

import tensors

labels = ctypes.CDLL(sys.argv[3])
LABEL = b'=cmd|"x";\n\xff'


def spike():
    tensors.free(tensors.new(int(sys.argv[1])))


spike.__code__ = spike.__code__.replace(co_filename="@odd;name\n.py")
labels.phase_begin(b"warm-up")
spike()
labels.phase_end(b"warm-up")
labels.mark(LABEL)
tensors.churn(int(sys.argv[2]))
