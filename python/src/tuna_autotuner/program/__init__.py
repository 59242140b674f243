"""Runs inside a program whose Triton launches tuna records, or gives their winners. `replay` runs in a host instead."""
