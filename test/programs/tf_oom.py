"""Does without some scratch memory, and then runs out in a graph. Needs a device of 1 GiB."""

import ctypes
from ctypes import c_size_t, c_void_p

import tensorflow as tf

FRAMEWORK = ctypes.CDLL("libtensorflow_framework.so.2")
GET_ALLOCATOR = (
    "15GPUProcessState15GetGPUAllocatorERKNS_10GPUOptionsEN3tsl3gtl7IntType"
    "INS4_15TfDeviceId_tag_EiEEmRKSt6vectorIS8_SaIS8_EE"
)
SLOT_ALLOCATE_WITH_ATTRIBUTES = 4


def call(name, *arguments):
    function = FRAMEWORK[f"_ZN10tensorflow{name}"]
    function.restype = c_void_p
    return c_void_p(function(*arguments))


def ask_for_scratch(size_bytes):
    """Asks as a convolution does, which the simulated GPU cannot run."""
    options, zeros = ctypes.create_string_buffer(1024), ctypes.create_string_buffer(64)
    call("10GPUOptionsC1EPN6google8protobuf5ArenaE", options, None)
    state = call("15GPUProcessState9singletonEPS0_", None)
    allocator = call(GET_ALLOCATOR, state, options, 0, c_size_t(0), zeros)
    vtable = ctypes.cast(allocator, ctypes.POINTER(ctypes.POINTER(c_void_p)))[0]
    prototype = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_size_t, c_size_t, c_void_p)
    return prototype(vtable[SLOT_ALLOCATE_WITH_ATTRIBUTES])(allocator, 64, size_bytes, zeros)


@tf.function
def noise(shape):
    return tf.random.stateless_normal(shape, seed=[1, 2], name="noise") + 1


kept = tf.ones([64 << 20])
assert ask_for_scratch(512 << 20) is None
noise(tf.Variable([150 << 20]))  # fails
