"""Packed weights, and the operators and layers that multiply by them."""
