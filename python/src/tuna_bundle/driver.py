"""The part of the CUDA driver's API that launching needs."""

import ctypes
import functools
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_size_t, c_ubyte, c_uint, c_uint64, c_void_p
from typing import Any

ATTRIBUTE_SMS = 16
ATTRIBUTE_MAJOR = 75
ATTRIBUTE_MINOR = 76
ATTRIBUTE_SHARED_OPT_IN = 97
FUNCTION_MAX_DYNAMIC_SHARED = 8
LAUNCH_CLUSTER_DIMENSION = 4
LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION = 6
STREAM_NON_BLOCKING = 1
CAPTURE_MODE_RELAXED = 2
TENSOR_MAP_UNSIGNED = {1: 0, 2: 1, 4: 2, 8: 4}  # by bytes in an element
TENSOR_MAP_SWIZZLE = {0: 0, 32: 1, 64: 2, 128: 3}
TENSOR_MAP_PROMOTE_128 = 2

_P = c_void_p
_SIGNATURES: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuDriverGetVersion": [_P],
    "cuDeviceGet": [_P, c_int],
    "cuDeviceGetName": [_P, c_int, c_int],
    "cuDeviceGetAttribute": [_P, c_int, c_int],
    "cuDevicePrimaryCtxRetain": [_P, c_int],
    "cuCtxGetDevice": [_P],
    "cuCtxPushCurrent_v2": [_P],
    "cuCtxPopCurrent_v2": [_P],
    "cuModuleLoadData": [_P, c_char_p],
    "cuModuleGetFunction": [_P, _P, c_char_p],
    "cuModuleGetGlobal_v2": [_P, _P, _P, c_char_p],
    "cuFuncSetAttribute": [_P, c_int, c_int],
    "cuMemAlloc_v2": [_P, c_size_t],
    "cuMemsetD8Async": [c_uint64, c_ubyte, c_size_t, _P],
    "cuMemcpyDtoDAsync_v2": [c_uint64, c_uint64, c_size_t, _P],
    "cuStreamCreate": [_P, c_uint],
    "cuStreamSynchronize": [_P],
    "cuStreamGetCaptureInfo_v2": [_P, _P, _P, _P, _P, _P],
    "cuThreadExchangeStreamCaptureMode": [_P],
    "cuTensorMapEncodeTiled": [_P, c_int, c_uint, _P, _P, _P, _P, _P, c_int, c_int, c_int, c_int],
    "cuLaunchKernelEx": [_P, _P, _P, _P],
}


class DriverError(RuntimeError):
    """The CUDA driver is missing, too old, or refused a call."""


class LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", c_uint), ("padding", c_uint), ("value", c_uint * 16))


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(LaunchAttribute)),
        ("count", c_uint),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise DriverError(f"running a bundle needs NVIDIA's driver: {error}") from error


@functools.cache
def _function(name: str) -> Callable[..., int]:
    function = getattr(_library(), name)
    function.argtypes = _SIGNATURES[name]
    return function


def call(name: str, *args: Any) -> None:
    if status := _function(name)(*args):
        text = c_char_p()
        _library().cuGetErrorString(status, ctypes.byref(text))
        raise DriverError(f"{name}: {(text.value or b'unknown error').decode()} ({status})")


def fetch(kind: Any, name: str, *args: Any) -> int:
    """Calls a function whose first argument receives its result."""
    result = kind()
    call(name, ctypes.byref(result), *args)
    return result.value or 0
