"""Loads cubins on a GPU and launches plans, in the primary context that PyTorch and the CUDA runtime use."""

import contextlib
import ctypes
import functools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from ctypes import addressof, byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

from . import cards, driver
from .bundle import Bundle
from .driver import DriverError, call, fetch
from .plan import Buffer, Launch, Plan, Struct, TensorMap, element_bytes

_SLAB_BYTES = 1 << 20
_TENSOR_MAP_BYTES = 128
_REMEMBERED_ADDRESSES = 256  # for each tensor map. An allocator hands out the same few again and again.


class Device:
    """One GPU. Make one for each index and keep it: what it loads and allocates lasts as long as the
    process, since a captured graph may refer to it."""

    def __init__(self, index: int) -> None:
        call("cuInit", 0)
        handle = fetch(c_int, "cuDeviceGet", index)
        self.card = cards.of_device(handle)
        self.driver_version = fetch(c_int, "cuDriverGetVersion")
        self._context = fetch(c_void_p, "cuDevicePrimaryCtxRetain", handle)
        self._lock = threading.Lock()
        self._popped = byref(c_void_p())
        self._modules: dict[str, int] = {}
        self._shared: dict[int, int] = {}
        self._counters: dict[tuple[int, int, str], tuple[int, int]] = {}
        self._slab = self._slab_left = 0
        with self.current(), _beside_capture():
            self._own_stream = fetch(c_void_p, "cuStreamCreate", driver.STREAM_NON_BLOCKING)
            self._new_slab(_SLAB_BYTES)

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        """Makes the device this thread's, and keeps other threads from launching on it."""
        with self._lock:
            call("cuCtxPushCurrent_v2", self._context)
            try:
                yield
            finally:
                call("cuCtxPopCurrent_v2", self._popped)

    def enqueue(self, steps: Sequence["_Step"], counters: Sequence[Buffer], stream: int, addresses: Mapping[str, int]) -> None:
        """Makes one call's launches. This spells `current` out, since a generator would cost as much as a launch."""
        with self._lock:
            call("cuCtxPushCurrent_v2", self._context)
            try:
                if counters:
                    addresses = {**addresses, **{buffer.name: self.counters(buffer, stream) for buffer in counters}}
                for step in steps:
                    step.enqueue(stream, addresses)
            finally:
                call("cuCtxPopCurrent_v2", self._popped)

    def load(self, bundle: Bundle, launch: Launch) -> tuple[int, int]:
        """Returns a launch's module and function."""
        if self.driver_version < bundle.min_driver:
            raise DriverError(
                f"{bundle.path} needs a driver for CUDA {bundle.min_driver // 1000}, and this one is for CUDA "
                f"{self.driver_version // 1000}: upgrade the driver, or tune and export with an older NVRTC"
            )
        with self.current(), _beside_capture():
            if launch.cubin not in self._modules:
                self._modules[launch.cubin] = fetch(c_void_p, "cuModuleLoadData", bundle.cubins[launch.cubin])
            module = self._modules[launch.cubin]
            function = fetch(c_void_p, "cuModuleGetFunction", module, launch.symbol.encode())
            if launch.shared > self._shared.get(function, 0):
                call("cuFuncSetAttribute", function, driver.FUNCTION_MAX_DYNAMIC_SHARED, launch.shared)
                self._shared[function] = launch.shared
        return module, function

    def counters(self, buffer: Buffer, stream: int) -> int:
        """Returns zeros that nothing else can be using: each call leaves them so for the next in its stream.

        Graphs captured on one stream may be replayed on several at once, so each capture has its own.
        """
        capturing = c_int()
        capture = c_uint64()
        call("cuStreamGetCaptureInfo_v2", stream, byref(capturing), byref(capture), None, None, None)
        key = stream, capture.value if capturing.value else -1, buffer.name
        address, size = self._counters.get(key, (0, 0))
        if size < buffer.nbytes:
            size = max(256, 1 << (buffer.nbytes - 1).bit_length())
            if size > self._slab_left:
                with _beside_capture():
                    self._new_slab(max(size, _SLAB_BYTES))
            self._slab_left -= size
            address = self._slab + self._slab_left
            self._counters[key] = address, size
        return address

    def _new_slab(self, size: int) -> None:
        slab = fetch(c_uint64, "cuMemAlloc_v2", size)
        call("cuMemsetD8Async", slab, 0, size, self._own_stream)
        call("cuStreamSynchronize", self._own_stream)
        self._slab = slab
        self._slab_left = size


@contextlib.contextmanager
def _beside_capture() -> Iterator[None]:
    """Allows loading and allocating while a graph is being captured."""
    mode = c_int(driver.CAPTURE_MODE_RELAXED)
    call("cuThreadExchangeStreamCaptureMode", byref(mode))
    try:
        yield
    finally:
        call("cuThreadExchangeStreamCaptureMode", byref(mode))


class Launcher:
    """A plan that is loaded on a device, with all but the buffers' addresses laid out for the driver."""

    def __init__(self, device: Device, bundle: Bundle, plan: Plan) -> None:
        self.plan = plan
        self._device = device
        self._counters = [buffer for buffer in plan.buffers if buffer.role == "counters"]
        sizes = {buffer.name: buffer.nbytes for buffer in plan.buffers}
        self._steps = [_Step(launch, sizes, *device.load(bundle, launch)) for launch in plan.launches]

    def __call__(self, stream: int, addresses: Mapping[str, int]) -> None:
        """Enqueues the launches. `addresses` has every buffer of the plan but the counters."""
        self._device.enqueue(self._steps, self._counters, stream, addresses)


class _Step:
    def __init__(self, launch: Launch, sizes: Mapping[str, int], module: int, function: int) -> None:
        self.launch = launch
        self._sizes = sizes
        self._module = module
        self._function = function
        if max(launch.grid[1:]) > 65535 or launch.grid[0] >= 1 << 31:
            raise ValueError(f"the problem is too large for {launch.symbol}: its grid would be {launch.grid}")
        self._config = driver.LaunchConfig(launch.grid, launch.block, launch.shared)
        self._config_address = addressof(self._config)
        attributes = []
        if launch.cluster > 1:
            attributes.append(driver.LaunchAttribute(driver.LAUNCH_CLUSTER_DIMENSION, 0, (launch.cluster, 1, 1)))
        if launch.overlap:
            attributes.append(driver.LaunchAttribute(driver.LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION, 0, (1,)))
        self._config.attributes = (driver.LaunchAttribute * len(attributes))(*attributes)
        self._config.count = len(attributes)
        self._pointers: list[tuple[str, c_uint64]] = []
        self._maps: list[tuple[str, Callable[[int], bytes], ctypes.Array[ctypes.c_char]]] = []
        self._memory: list[ctypes.Array[ctypes.c_char]] = []
        self._args = (c_void_p * len(launch.args))(*map(self._lay_out, launch.args))

    def _lay_out(self, arg: bytes | str | TensorMap | Struct) -> int:
        """Returns the address of an argument's bytes. Addresses and tensor maps are filled in for each call."""
        whole = arg if isinstance(arg, Struct) else Struct(_TENSOR_MAP_BYTES, ((0, arg),))
        # Every argument is aligned as a tensor map must be.
        memory = ctypes.create_string_buffer(whole.size + _TENSOR_MAP_BYTES)
        self._memory.append(memory)
        start = _aligned(memory)
        for offset, member in whole.members:
            if isinstance(member, bytes):
                ctypes.memmove(start + offset, member, len(member))
            elif isinstance(member, TensorMap):
                encode = functools.lru_cache(_REMEMBERED_ADDRESSES)(functools.partial(_encode, member))
                self._maps.append((member.buffer, encode, (ctypes.c_char * _TENSOR_MAP_BYTES).from_address(start + offset)))
            elif member:
                self._pointers.append((member, c_uint64.from_address(start + offset)))
        return start

    def enqueue(self, stream: int, addresses: Mapping[str, int]) -> None:
        for name, pointer in self._pointers:
            pointer.value = addresses[name]
        for name, encode, slot in self._maps:
            slot.raw = encode(addresses[name])
        for symbol, name in self.launch.constants.items():
            target = c_uint64()
            room = c_size_t()
            call("cuModuleGetGlobal_v2", byref(target), byref(room), self._module, symbol.encode())
            size = self._sizes[name]
            if size > room.value:
                raise ValueError(f"{name} has {size} bytes, and the constant {symbol} only {room.value}")
            call("cuMemcpyDtoDAsync_v2", target, addresses[name], size, stream)
        self._config.stream = stream
        call("cuLaunchKernelEx", self._config_address, self._function, self._args, None)


def _aligned(memory: ctypes.Array[ctypes.c_char]) -> int:
    return addressof(memory) + -addressof(memory) % _TENSOR_MAP_BYTES


def _encode(tensor_map: TensorMap, address: int) -> bytes:
    memory = ctypes.create_string_buffer(2 * _TENSOR_MAP_BYTES)
    slot = _aligned(memory)
    rank = len(tensor_map.shape)
    element = element_bytes(tensor_map.type)
    shape = (c_uint64 * 5)(*reversed(tensor_map.shape))
    box = (c_uint * 5)(*reversed(tensor_map.box))
    strides = (c_uint64 * 5)()
    steps = (c_uint * 5)(1, 1, 1, 1, 1)
    for i in range(rank):
        strides[i] = shape[i] * (strides[i - 1] if i else element)
    for i, stride in enumerate(reversed(tensor_map.strides)):
        strides[i] = stride
    kind = driver.TENSOR_MAP_UNSIGNED[element]
    swizzle = driver.TENSOR_MAP_SWIZZLE[tensor_map.swizzle]
    call(
        "cuTensorMapEncodeTiled",
        slot,
        kind,
        rank,
        address,
        shape,
        strides,
        box,
        steps,
        0,
        swizzle,
        driver.TENSOR_MAP_PROMOTE_128,
        0,
    )
    return ctypes.string_at(slot, _TENSOR_MAP_BYTES)
