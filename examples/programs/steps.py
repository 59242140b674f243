"""Runs an example's steps once, which is all that `tuna tune -- python EXAMPLE` needs. The flags are for comparing runs:

python EXAMPLE --save own.pt
tuna run -- python EXAMPLE --against own.pt
"""

import argparse
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

Step = Callable[[], Sequence[torch.Tensor]]

ON_A_CARD = torch.cuda.is_available()
"""With none, the examples take small sizes, for Triton's interpreter."""
DEVICE = "cuda" if ON_A_CARD else "cpu"
HALF = torch.bfloat16 if ON_A_CARD else torch.float16  # the interpreter cannot multiply bfloat16

_WARM_UPS = 5
_REPEATS = 30
_TOLERANCE = 1e-2

torch.manual_seed(0)


def noise(*shape: int, dtype: torch.dtype = HALF) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype, device=DEVICE)


def kernel_times(step: Step) -> dict[str, float]:
    """Returns each kernel's µs in a step, as the card reports them: the median of the repeats."""
    if not ON_A_CARD:
        return {}
    for _ in range(_WARM_UPS):
        step()
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(_REPEATS):
            step()
        torch.cuda.synchronize()
    launches = defaultdict(list)
    for event in profile.events():
        if event.device_type == torch.autograd.DeviceType.CUDA:
            launches[event.name].append(event.device_time)
    times = {}
    for name, own in launches.items():
        each = max(round(len(own) / _REPEATS), 1)
        times[name] = sum(statistics.median(own[place::each]) for place in range(each))
    return times


def main(steps: dict[str, Step]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--save", type=Path, help="write the outputs and the kernels' times to this file")
    parser.add_argument("--against", type=Path, help="compare both with those in this file")
    flags = parser.parse_args()
    outputs = {name: [output.detach() for output in step()] for name, step in steps.items()}
    if flags.save:
        torch.save((outputs, {name: kernel_times(step) for name, step in steps.items()}), flags.save)
    if flags.against:
        own_outputs, own_times = torch.load(flags.against)
        for name, step in steps.items():
            error = max(map(_difference, outputs[name], own_outputs[name]))
            print(f"{name}: the outputs differ by {error:.1e}")
            _print_gains(own_times[name], kernel_times(step))
            assert error <= _TOLERANCE


def _difference(got: torch.Tensor, want: torch.Tensor) -> float:
    return float(((got.float() - want.float()).norm() / want.float().norm()).nan_to_num(torch.inf))


def _print_gains(own: dict[str, float], tuned: dict[str, float]) -> None:
    rows = [(name, own[name], tuned[name]) for name in own if name in tuned]
    if rows:
        rows.append(("all kernels", sum(own.values()), sum(tuned.values())))
    for name, before, after in rows:
        print(f"  {name[:56]:56} {before:8.1f} µs {after:8.1f} µs {before / after:5.2f}x")
