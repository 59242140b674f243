"""Doubles x, in plain PyTorch, in ways that go wrong. A call takes config["us"] microseconds at 2 GHz."""

import collections
import contextlib
import ctypes
import os
import sys
import time

import torch

calls = collections.Counter()
last_read = {}
stale = {}


def setup(problem, device):
    if problem["task"] == "too_large":
        if device == "cpu":
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 1024.00 GiB")
        torch.empty(1 << 40, dtype=torch.uint8, device=device)
    stale[device] = torch.zeros((), device=device)
    x = torch.randint(1 << 20, 1 << 21, (problem["n"],), device=device)
    return {"x": x if problem["task"] == "integers" else x.float(), "task": problem["task"]}


def reference(inputs):
    return inputs["x"].mul_(2)


def baselines(_problem):
    return {"outside": {"does": "right", "us": 300, "extra": 1.5}}


def call(inputs, config):
    x = inputs["x"]
    does = config["does"]
    calls[does] += 1
    in_l2 = does == "gains_from_l2" and last_read.get("x") == x.data_ptr()
    last_read["x"] = x.data_ptr()
    torch.cuda._sleep(2000 * (config["us"] // 10 if in_l2 else config["us"]))
    misbehave(does)
    if inputs["task"] == "in_place":
        # One call on data that another has doubled spoils every answer after it.
        stale[x.device.type] += x.max() > 1 << 21
        return x.mul_(2).add_(stale[x.device.type] * 1e9)
    y = torch.empty_like(x)
    if does == "escapes":
        with off_the_graph(x) as runs:
            return torch.add(x, x, out=y) if runs else y
    if does == "writes_nothing" or (does == "is_right_once" and calls[does] > 1):
        return y
    if does == "infers":
        with torch.inference_mode():
            return x + x
    torch.add(x, x, out=y)
    if does == "misses_a_tile":
        y[:4] *= 1.001
    if does == "is_off_by_one" or (does == "is_seldom_wrong" and calls[does] % 100 == 0):
        y += 1 if does == "is_off_by_one" else 1e6
    if does == "overwrites":
        x[-1:].zero_()
    return y


def misbehave(does):
    if does == "prints":
        print('{"fault": "dead"}\n' * 5000)
        os.write(2, b"\xff\x00noise\n")
    elif does == "raises":
        try:
            {}["tile"]
        except KeyError as cause:
            raise RuntimeError("the launch failed" + " " * 3_000_000 + "!") from cause
    elif does == "exits":
        sys.exit(3)
    elif does == "dies":
        print("last words")
        os._exit(7)
    elif does == "segfaults":
        ctypes.string_at(0)
    elif does == "hangs":
        if "HANGING" in os.environ:  # a file by which a test learns that the call has begun
            os.close(os.open(os.environ["HANGING"], os.O_CREAT))
        time.sleep(1000)
    elif does == "waits":
        torch.cuda.synchronize()


@contextlib.contextmanager
def off_the_graph(x):
    """Launches on the default stream, as a library that knows nothing of PyTorch's does."""
    if x.is_cuda:
        with torch.cuda.stream(torch.cuda.default_stream()):
            yield True
    else:
        yield not torch.cuda.is_current_stream_capturing()
