"""Runs tuna's Python side with the CPU in place of a card, for tests: python stand_in.py -u start.py ROLE.

Time passes only in torch.cuda._sleep. Triton kernels are compiled for real, and then run by Triton's interpreter.
"""

import collections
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
    import triton.language
    from triton.runtime.interpreter import InterpretedFunction
    from triton.runtime.jit import JITFunction

    from tuna_autotuner.worker.offline import compile_for

    compile_for(ARCH)
    compile_only = JITFunction.run

    results = {}

    def interpret_once(kernel, arguments):
        """Timing repeats a launch thousands of times, and the interpreter takes milliseconds for each."""
        tensors = [value for value in arguments.values() if hasattr(value, "data_ptr")]
        key = kernel.fn.__name__, str([value.tolist() if hasattr(value, "data_ptr") else value for value in arguments.values()])
        if key not in results:
            InterpretedFunction(kernel.fn).run(warmup=False, **arguments)
            results[key] = [tensor.clone() for tensor in tensors]
        for tensor, result in zip(tensors, results[key], strict=True):
            tensor.copy_(result)

    def run(kernel, *args, warmup, **kwargs):
        compiled = compile_only(kernel, *args, warmup=True, **kwargs)
        formula = os.environ.get("STAND_IN_US")  # of a launch's keywords
        if warmup or not formula:
            InterpretedFunction(kernel.fn).run(*args, warmup=warmup, **kwargs)
        else:
            interpret_once(kernel, kwargs)
            sys.modules["torch"].cuda._sleep(CYCLES_PER_US * eval(formula, {}, collections.defaultdict(int, kwargs)))
        return compiled

    def call(kernel, *args, **kwargs):
        kernel.fn.__globals__.setdefault("tl", triton.language)  # the interpreter wants it, and a pickled kernel may lack it
        return InterpretedFunction(kernel.fn)(*args, **kwargs)

    JITFunction.run = run
    JITFunction.__call__ = call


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
