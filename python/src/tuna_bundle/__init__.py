"""Reads a tuna bundle and launches its kernels on raw device addresses. It needs only the CUDA driver."""

from .bundle import Bundle, BundleError, Card, Choice, Family, NotInBundleError
from .device import Device, Launcher
from .driver import DriverError
from .plan import Buffer, Plan

__all__ = [
    "Buffer",
    "Bundle",
    "BundleError",
    "Card",
    "Choice",
    "Device",
    "DriverError",
    "Family",
    "Launcher",
    "NotInBundleError",
    "Plan",
]
