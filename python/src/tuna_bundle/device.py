"""Loads cubins on a GPU and launches plans, in the primary context that PyTorch and the CUDA runtime use."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator, Mapping
from ctypes import addressof, byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

from . import driver
from .bundle import Bundle, Card
from .driver import DriverError, call, fetch
from .plan import Buffer, Launch, Plan, TensorMap, element_bytes

_SLAB_BYTES = 1 << 20


class Device:
    """One GPU. Make one for each index and keep it: what it loads and allocates lasts as long as the
    process, since a captured graph may refer to it."""

    def __init__(self, index: int) -> None:
        call("cuInit", 0)
        handle, name = fetch(c_int, "cuDeviceGet", index), ctypes.create_string_buffer(256)
        call("cuDeviceGetName", name, len(name), handle)
        major, minor, sms = (
            fetch(c_int, "cuDeviceGetAttribute", attribute, handle)
            for attribute in (driver.ATTRIBUTE_MAJOR, driver.ATTRIBUTE_MINOR, driver.ATTRIBUTE_SMS)
        )
        self.card = Card(name.value.decode(), 10 * major + minor, sms)
        self.driver_version = fetch(c_int, "cuDriverGetVersion")
        self._context = fetch(c_void_p, "cuDevicePrimaryCtxRetain", handle)
        self._lock = threading.Lock()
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
                fetch(c_void_p, "cuCtxPopCurrent_v2")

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
        capturing, capture = c_int(), c_uint64()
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
        self._slab, self._slab_left = slab, size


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
        self.plan, self._device = plan, device
        self._counters = [buffer for buffer in plan.buffers if buffer.role == "counters"]
        self._sizes = {buffer.name: buffer.nbytes for buffer in plan.buffers}
        self._steps = [_Step(launch, *device.load(bundle, launch)) for launch in plan.launches]

    def __call__(self, stream: int, addresses: Mapping[str, int]) -> None:
        """Enqueues the launches. `addresses` has every buffer of the plan but the counters."""
        with self._device.current():
            addresses = {**addresses, **{buffer.name: self._device.counters(buffer, stream) for buffer in self._counters}}
            for step in self._steps:
                step.enqueue(stream, addresses, self._sizes)


class _Step:
    def __init__(self, launch: Launch, module: int, function: int) -> None:
        self.launch, self._module, self._function = launch, module, function
        if max(launch.grid[1:]) > 65535 or launch.grid[0] >= 1 << 31:
            raise ValueError(f"the problem is too large for {launch.symbol}: its grid would be {launch.grid}")
        self._config = driver.LaunchConfig(launch.grid, launch.block, launch.shared)
        if launch.cluster > 1:
            cluster = driver.LaunchAttribute(driver.LAUNCH_CLUSTER_DIMENSION, 0, (launch.cluster, 1, 1))
            self._config.attributes, self._config.count = ctypes.pointer(cluster), 1
        # Each argument has a slot with the size and alignment of a tensor map.
        self._memory = ctypes.create_string_buffer(128 * (len(launch.args) + 1))
        slots = [(addressof(self._memory) // 128 + 1 + i) * 128 for i in range(len(launch.args))]
        self._args = (c_void_p * len(slots))(*slots)
        self._pointers: list[tuple[str, c_uint64]] = []
        self._maps: list[tuple[TensorMap, int]] = []
        for arg, slot in zip(launch.args, slots, strict=True):
            if isinstance(arg, bytes):
                ctypes.memmove(slot, arg, len(arg))
            elif isinstance(arg, TensorMap):
                self._maps.append((arg, slot))
            elif arg:
                self._pointers.append((arg, c_uint64.from_address(slot)))

    def enqueue(self, stream: int, addresses: Mapping[str, int], sizes: Mapping[str, int]) -> None:
        for name, pointer in self._pointers:
            pointer.value = addresses[name]
        for tensor_map, slot in self._maps:
            _encode(tensor_map, addresses[tensor_map.buffer], slot)
        for symbol, name in self.launch.constants.items():
            target, room = c_uint64(), c_size_t()
            call("cuModuleGetGlobal_v2", byref(target), byref(room), self._module, symbol.encode())
            if sizes[name] > room.value:
                raise ValueError(f"{name} has {sizes[name]} bytes, and the constant {symbol} only {room.value}")
            call("cuMemcpyDtoDAsync_v2", target, addresses[name], sizes[name], stream)
        self._config.stream = stream
        call("cuLaunchKernelEx", byref(self._config), self._function, self._args, None)


def _encode(tensor_map: TensorMap, address: int, slot: int) -> None:
    rank, element = len(tensor_map.shape), element_bytes(tensor_map.type)
    shape, box = (c_uint64 * 5)(*reversed(tensor_map.shape)), (c_uint * 5)(*reversed(tensor_map.box))
    strides, steps = (c_uint64 * 5)(), (c_uint * 5)(1, 1, 1, 1, 1)
    for i in range(rank):
        strides[i] = shape[i] * (strides[i - 1] if i else element)
    kind, swizzle = driver.TENSOR_MAP_UNSIGNED[element], driver.TENSOR_MAP_SWIZZLE[tensor_map.swizzle]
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
