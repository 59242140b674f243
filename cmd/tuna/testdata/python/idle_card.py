"""Runs a script as if on an H100 that loads every kernel and runs none: python idle_card.py SCRIPT ARGUMENTS...

Triton compiles for real, so this reaches the kernels that its interpreter cannot run. With SHOW, each launch is printed.
"""

import os
import runpy
import sys
from pathlib import Path

import torch.utils._triton
import triton

from tuna_autotuner.worker.dry_run import answer_for
from tuna_autotuner.worker.offline import OfflineDriver

H100 = {"name": "NVIDIA H100 80GB HBM3", "arch": 90, "sms": 132, "max_shared": 232448}


def launcher(_source, kernel):
    if not os.environ.get("SHOW"):
        return lambda *_: None
    return lambda *_: print("launch", kernel.name, f"num_warps={kernel.num_warps}", flush=True)


driver = OfflineDriver(H100["arch"], H100)
driver.launcher_cls = launcher
driver.utils.load_binary = lambda *_: (1, 1, 32, 0, 1024)  # the module, the function, registers, spills and most threads
driver.utils.unload_module = lambda _: None
driver.get_benchmarker = lambda: sys.exit("Triton began to autotune")
triton.runtime.driver.set_active(driver)
answer_for(H100)
torch.utils._triton.has_triton = lambda **_: True  # or torch.compile would not know a kernel when it saw one

sys.argv.pop(0)
sys.path[0] = str(Path(sys.argv[0]).parent)
if "vllm" in Path(sys.argv[0]).read_text():
    from vllm.platforms import current_platform

    type(current_platform).get_device_name = lambda *_: H100["name"]
runpy.run_path(sys.argv[0], run_name="__main__")
