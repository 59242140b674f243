"""Reads tuna's param maps and bundles, and launches a bundle's kernels. It needs no PyTorch, only the CUDA driver."""

from .bundle import Bundle, BundleError, Choice, Family, NotInBundleError
from .cards import GPU
from .device import Device, Launcher
from .driver import DriverError
from .param_map import Lookup, NoConfigError, ParamMap, ParamMapError
from .plan import Buffer, Plan

__all__ = [
    "GPU",
    "Buffer",
    "Bundle",
    "BundleError",
    "Choice",
    "Device",
    "DriverError",
    "Family",
    "Launcher",
    "Lookup",
    "NoConfigError",
    "NotInBundleError",
    "ParamMap",
    "ParamMapError",
    "Plan",
]
