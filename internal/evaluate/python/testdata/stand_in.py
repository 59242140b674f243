"""Runs tuna's Python side with the CPU in place of a card, for tests: python stand_in.py -u start.py ROLE.

Time passes only in torch.cuda._sleep. Triton kernels are compiled for real, and then run by Triton's interpreter.
"""

import os
import runpy
import sys
import types
from pathlib import Path

CYCLES_PER_US = 2000
ARCH = 86


class CpuCard:
    device = "cpu"

    def __init__(self, l2_bytes):
        import torch

        self.l2_bytes = l2_bytes
        self.now_us = 0.0
        self.in_graph = False
        from tuna_autotuner.worker import trial

        trial.time = types.SimpleNamespace(monotonic=lambda: self.now_us / 1e6)  # which limits the long check
        torch.set_num_threads(1)
        torch.cuda._sleep = lambda cycles: self.pause(cycles / CYCLES_PER_US)
        torch.cuda.synchronize = self.wait
        torch.cuda.is_current_stream_capturing = lambda: self.in_graph

    def mark(self):
        return self.now_us

    def between(self, start, end):
        return end - start

    def pause(self, us):
        self.now_us += us

    def wait(self):
        if self.in_graph:
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")

    def capture(self, enqueue):
        def replay():
            self.in_graph = True
            try:
                enqueue()
            finally:
                self.in_graph = False

        replay()
        return replay

    def crash(self):
        return ""

    def free_bytes(self):
        return 1 << 40


def interpret_launches():
    from triton.runtime.interpreter import InterpretedFunction
    from triton.runtime.jit import JITFunction

    from tuna_autotuner.worker.offline import compile_for

    compile_for(ARCH)
    compile_only = JITFunction.run

    def run(kernel, *args, warmup, **kwargs):
        compiled = compile_only(kernel, *args, warmup=True, **kwargs)
        InterpretedFunction(kernel.fn).run(*args, warmup=warmup, **kwargs)
        return compiled

    JITFunction.run = run
    JITFunction.__call__ = lambda kernel, *args, **kwargs: InterpretedFunction(kernel.fn)(*args, **kwargs)


def main():
    script, role = sys.argv[2:]
    sys.path[:1] = str(Path(script).parent), str(Path(script).parents[1])
    sys.argv = [script, role]
    if os.environ["CUDA_VISIBLE_DEVICES"]:
        from importlib.util import find_spec

        from tuna_autotuner.worker import card

        card.Card = CpuCard
        if find_spec("triton"):
            interpret_launches()
    runpy.run_path(script)


main()
