"""Packs and runs one call as the C++ example does: BUNDLE DATA_FOLDER KERNEL PROBLEM_JSON."""

import json
import sys
from ctypes import c_size_t, c_uint64, create_string_buffer
from pathlib import Path

from tuna_bundle import Bundle, Device, Launcher, driver

bundle = Bundle(sys.argv[1])
folder = Path(sys.argv[2])
problem = json.loads(sys.argv[4])
device = Device(0)
cuda = driver._library()
family = bundle.family(sys.argv[3], device.card.arch, problem)
choice = family.choose(device.card, problem)
addresses = {}
for plan in family.packing(device.card, problem), choice.plan:
    with device.current():
        for b in plan.buffers:
            if b.name not in addresses:
                addresses[b.name] = b.nbytes and driver.fetch(c_uint64, "cuMemAlloc_v2", b.nbytes)
            if b.role in ("input", "stored"):
                data = (folder / f"{b.name}.bin").read_bytes()
                assert cuda.cuMemcpyHtoD_v2(c_uint64(addresses[b.name]), data, c_size_t(len(data))) == 0
    Launcher(device, bundle, plan)(0, addresses)
with device.current():
    y = create_string_buffer(next(b.nbytes for b in choice.plan.buffers if b.name == "y"))
    assert cuda.cuMemcpyDtoH_v2(y, c_uint64(addresses["y"]), c_size_t(len(y))) == 0
(folder / "y.bin").write_bytes(y.raw)
print(json.dumps(choice.config))
