"""Copies the next block's tensors to the card while this block's are checked and packed. The two take about as long."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from torch import Tensor

_THREADS = 2
_MOST_BYTES_OF_A_BLOCK = 1 << 29  # which bounds the card's memory that is taken ahead of time
_FEWEST_BYTES = 1 << 18  # a smaller copy takes less than handing it to a thread


class Uploads:
    """`expected` gives the block and a key of each tensor. Blocks are read in the order of their numbers."""

    def __init__(self, expected: Iterable[tuple[str, Hashable, Tensor]], device: torch.device) -> None:
        self._device = device
        self._pool = ThreadPoolExecutor(_THREADS)
        self._waiting: defaultdict[int, dict[Hashable, Tensor]] = defaultdict(dict)  # by their block's number
        self._started: dict[Hashable, Future[Tensor]] = {}
        self._numbers: dict[Hashable, int] = {}
        large = [item for item in expected if item[2].nbytes >= _FEWEST_BYTES] if device.type == "cuda" else []
        blocks: dict[str, int] = {}
        for block, key, tensor in sorted(large, key=lambda item: (len(item[0]), item[0])):  # layers.10 after layers.9
            self._numbers[key] = blocks.setdefault(block, len(blocks))
            self._waiting[self._numbers[key]][key] = tensor

    def take(self, key: Hashable, tensor: Tensor) -> Tensor:
        """Returns the copy on the card, or else the tensor as it is."""
        if key not in self._numbers:
            return tensor
        number = self._numbers[key]
        self._started = {other: copy for other, copy in self._started.items() if self._numbers[other] >= number}
        self._start(number)
        self._start(number + 1)
        return self._started.pop(key).result() if key in self._started else tensor

    def _start(self, number: int) -> None:
        room = _MOST_BYTES_OF_A_BLOCK
        for key, tensor in self._waiting.pop(number, {}).items():
            if tensor.nbytes <= room:
                room -= tensor.nbytes
                self._started[key] = self._pool.submit(self._copy, tensor, torch.cuda.current_stream(self._device))

    def _copy(self, tensor: Tensor, stream: torch.cuda.Stream) -> Tensor:
        with torch.cuda.stream(stream):  # on another, the memory could be used again before the reader's kernels had run
            return tensor.to(self._device)
