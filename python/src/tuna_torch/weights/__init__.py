"""Quantised weights: their formats, rounding to them, and cutting and joining them."""
