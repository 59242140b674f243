"""The Python side of tuna's evaluator for Python kernels. The Go side, one folder up, says how the parts fit."""
