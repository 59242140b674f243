"""On PYTHONPATH, this lets an engine's Python be imported without its compiled ops and its serving libraries.

Each of the packages below that is not installed becomes a module of empty classes. Nothing in them computes,
so a test that passes has not relied on them.
"""

import importlib.abc
import importlib.machinery
import sys
import types

ABSENT = (
    "vllm._C_stable_libtorch",
    "vllm._moe_C_stable_libtorch",
    "sgl_kernel",
    "xgrammar",
    "IPython",
)


class Anything(type):
    def __getattr__(cls, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return placeholder(name)

    def __get_pydantic_core_schema__(cls, source, handler):
        return {"type": "any"}


def placeholder(name):
    return Anything(name, (), {"__init__": lambda *_, **__: None, "__call__": lambda _, value=None: value})


class Empty(types.ModuleType):
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return placeholder(name)


class Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name, path, target=None):
        if any(f"{name}.".startswith(f"{package}.") for package in ABSENT):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        return Empty(spec.name)

    def exec_module(self, module):
        if module.__name__ == "vllm._C_stable_libtorch":
            import torch

            # On a GPU, vLLM asks these as it is imported.
            for question in ("scaled_mm_supports_fp8", "scaled_mm_supports_block_fp8", "group_gemm_supported"):
                setattr(torch.ops._C, f"cutlass_{question}", lambda _: False)


sys.meta_path.append(Finder())
