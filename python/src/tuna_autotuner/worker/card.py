"""All that the worker asks of CUDA. The rest of it runs on any of PyTorch's devices."""

import gc
import sys
import warnings
from collections.abc import Callable
from typing import Any

import torch

from .faults import Fault


class Card:
    """The one card that the process can see. Work goes to the default stream, where every library's launches are ordered."""

    device = "cuda"

    def __init__(self, l2_bytes: int) -> None:
        if not torch.cuda.is_available():
            advice = "install a build of PyTorch for this machine's CUDA driver, or set TUNA_PYTHON"
            raise Fault("input", f"PyTorch {torch.__version__} in {sys.executable} cannot use the GPU: {advice}")
        self.l2_bytes = l2_bytes
        self.capture_stream = torch.cuda.Stream()
        # Graphs share a pool, so that a capture reuses the memory of the last. A pool lives as long as one of its graphs.
        self.pool = torch.cuda.graph_pool_handle()
        self.keeps_pool = self.capture(lambda: torch.zeros(1, device=self.device))

    def mark(self) -> Any:
        """Returns a moment in the card's queue."""
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    def between(self, start: Any, end: Any) -> float:
        """Waits for two marks, and returns the microseconds between them."""
        end.synchronize()
        return float(start.elapsed_time(end)) * 1000

    def wait(self) -> None:
        torch.cuda.synchronize()

    def pause(self, us: float) -> None:
        """Keeps the card busy for at least this long, while the host queues what is to be timed."""
        fastest_clock_mhz = 3000
        torch.cuda._sleep(int(us * fastest_clock_mhz))

    def capture(self, enqueue: Callable[[], object]) -> Callable[[], object]:
        """Returns a function that replays what enqueue launches. A failure can leave PyTorch's allocator and generator unfit."""
        # After a failure even destroying the graph can end the process, before it has replied.
        graph = self.latest_graph = torch.cuda.CUDAGraph()
        self.wait()
        # torch.cuda.graph would empty the allocator's cache each time, which costs more than a trial.
        with torch.cuda.stream(self.capture_stream), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            gc.disable()  # collecting an old graph would end the capture
            graph.capture_begin(pool=self.pool, capture_error_mode="thread_local")
            try:
                enqueue()
            finally:
                gc.enable()
                graph.capture_end()
        self.wait()
        replay: Callable[[], object] = graph.replay
        return replay

    def crash(self) -> str:
        """Returns the error that has ended the CUDA context, or "" if it is sound."""
        try:
            self.wait()
        except RuntimeError as error:
            return str(error).partition("\n")[0]
        return ""

    def free_bytes(self) -> int:
        """Returns what can still be allocated, after giving back what PyTorch has cached."""
        torch.cuda.empty_cache()
        return int(torch.cuda.mem_get_info()[0])
