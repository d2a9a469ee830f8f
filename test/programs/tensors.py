"""tensors.c for Python. ctypes releases the GIL around each call, as PyTorch mostly does."""

import ctypes
import os

library = ctypes.CDLL(os.environ["TENSORS_LIBRARY"])
new, free, churn = library.tensor_new, library.tensor_free, library.tensor_churn
new.argtypes, new.restype = [ctypes.c_size_t], ctypes.c_void_p
free.argtypes, free.restype = [ctypes.c_void_p], None
churn.argtypes, churn.restype = [ctypes.c_uint64], None
fail = library.tensor_fail
fail.argtypes, fail.restype = [ctypes.c_size_t], None
