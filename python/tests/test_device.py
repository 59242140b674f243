import ctypes
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tuna_bundle import Buffer, Bundle, Device, DriverError, Launcher

INT4 = {"format": "int4", "group": 128, "m": 16, "n": 256, "k": 2048}


def load(device: Device, bundle: Bundle) -> Launcher:
    return Launcher(device, bundle, bundle.family("gemm", 86, INT4).choose(device.card, INT4).plan)


@pytest.mark.usefixtures("launch_log")
def test_counters_belong_to_one_stream_and_capture(fake_library: ctypes.CDLL) -> None:
    device = Device(0)

    def span(stream: int, capture: int = 0, name: str = "arrivals", count: int = 100) -> range:
        fake_library.fake_capture(ctypes.c_void_p(stream), ctypes.c_uint64(capture))
        with device.current():
            address = device.counters(Buffer(name, "counters", "u32", (count,)), stream)
        return range(address, address + 4 * count)

    spans = [span(0), span(7), span(7, 1), span(7, 2), span(8, 2), span(7, name="other")]
    assert (span(7), span(7, 2), span(0, count=3).start) == (spans[1], spans[3], spans[0].start)
    spans += [span(7, count=1000), span(7, 3, count=1 << 20), span(7, 4)]
    spans.sort(key=lambda s: s.start)
    assert all(spans[i].stop <= spans[i + 1].start for i in range(len(spans) - 1))


def test_first_use_inside_a_capture(bundle: Bundle, fake_library: ctypes.CDLL, launch_log: Path) -> None:
    fake_library.fake_capture(ctypes.c_void_p(7), ctypes.c_uint64(1))
    launcher = load(Device(0), bundle)
    launcher(7, {buffer.name: 256 for buffer in launcher.plan.buffers})
    [line] = launch_log.read_text().splitlines()
    assert " stream 7 [16 1 1] " in line and " zeros " in line


def test_threads_keep_their_arguments(bundle: Bundle, launch_log: Path) -> None:
    launcher = load(Device(0), bundle)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda i: launcher(i, {buffer.name: i for buffer in launcher.plan.buffers}), range(1, 200)))
    lines = [line.split() for line in launch_log.read_text().splitlines()]
    assert sorted((int(words[3]), words[12]) for words in lines) == [(i, i.to_bytes(8, "little").hex()) for i in range(1, 200)]


@pytest.mark.usefixtures("launch_log")
def test_old_driver(bundle: Bundle) -> None:
    device = Device(0)
    device.driver_version = 11080
    with pytest.raises(DriverError, match="needs a driver for CUDA 12"):
        load(device, bundle)
