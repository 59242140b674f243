"""The Python side of the evaluator for Python kernels. internal/evaluate/python says how the parts fit."""
