"""Packs and launches as the C++ example does, on buffers that it leaves empty: BUNDLE KERNEL PROBLEM."""

import json
import sys
from ctypes import c_uint64

from tuna_bundle import Bundle, Device, Launcher, driver

bundle, device, problem = Bundle(sys.argv[1]), Device(0), json.loads(sys.argv[3])
family = bundle.family(sys.argv[2], device.card.arch, problem)
choice = family.choose(device.card, problem)
for plan in family.packing(device.card, problem), choice.plan:
    with device.current():
        addresses = {b.name: b.nbytes and driver.fetch(c_uint64, "cuMemAlloc_v2", b.nbytes) for b in plan.buffers}
    Launcher(device, bundle, plan)(0, addresses)
print(json.dumps(choice.config))
