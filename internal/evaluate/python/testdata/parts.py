"""Checks of the comparison and the copies that need no process of their own. TestPythonParts runs them."""

import dataclasses
import math
import unittest

import torch

from tuna_autotuner.worker import answer
from tuna_autotuner.worker.faults import Fault, Rejected
from tuna_autotuner.worker.tensors import Copies, GuardedAllocations, replaced, tensors_in

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def judge(got, right, written=()):
    """Returns the relative error, or what is wrong."""
    on_device = [torch.as_tensor(part).to(DEVICE) for part in got]
    try:
        return answer.Answer([torch.as_tensor(part) for part in right], list(written), DEVICE, 10).compare(on_device).judge()
    except Rejected as wrong:
        return wrong.detail


class Comparing(unittest.TestCase):
    def test_rounding_to_any_type_passes_by_default_and_more_does_not(self):
        right = torch.randn(100_000, dtype=torch.float64, generator=torch.Generator().manual_seed(1))
        for dtype in (torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.complex64):
            exact = right.to(torch.complex128) if dtype.is_complex else right
            self.assertIsInstance(judge([exact.to(dtype)], [exact]), float, dtype)
            self.assertIsInstance(judge([(1.2 * exact).to(dtype)], [exact]), str, dtype)

    def test_the_error_is_the_same_at_any_scale_and_in_any_chunks(self):
        self.addCleanup(setattr, answer, "CHUNK", answer.CHUNK)
        answer.CHUNK = 7
        for scale in (1e-30, 1, 1e30):
            right = torch.full((5, 9), scale, dtype=torch.float32)
            self.assertAlmostEqual(judge([(right * 1.001).T.contiguous().T], [right], [1e-2]), 1e-3, places=5)

    def test_what_is_not_finite_must_match(self):
        right = [1.0, -math.inf, math.nan]
        self.assertEqual(judge([right], [right]), 0)
        for got in ([1.0, math.inf, math.nan], [1.0, -math.inf, 0.0], [math.nan, -math.inf, math.nan]):
            self.assertIn("1 of 3 elements", judge([got], [right]))
        self.assertEqual(judge([[0.0]], [[0.0]]), 0)
        self.assertIn("1 of 1", judge([[1e-9]], [[0.0]]))

    def test_integers_are_exact_unless_a_tolerance_is_meant_for_them(self):
        self.assertIn("1 of 1", judge([[2**62 + 1]], [[2**62]]))
        self.assertIn("1 of 2", judge([[True, True]], [[True, False]]))
        self.assertIsInstance(judge([[1001]], [[1000]], [1e-2]), float)
        self.assertIn("output 1 is wrong", judge([[1.0], [1001]], [[1.0], [1000]], [1e-2]))
        self.assertIsInstance(judge([[1.0], [1001]], [[1.0], [1000]], [0, 1e-2]), float)
        self.assertRaises(Fault, judge, [[1.0]], [[1.0]], [0, 0])

    def test_another_shape_or_count_fails(self):
        self.assertIn("has the shape [1, 1], not [1]", judge([[[1.0]]], [[1.0]]))
        self.assertIn("it returns 2 tensors", judge([[1.0], [1.0]], [[1.0]]))
        self.assertEqual(judge([torch.zeros(0)], [torch.zeros(0)]), 0)


class Copying(unittest.TestCase):
    def test_views_keep_their_layout_alignment_and_shared_memory(self):
        @dataclasses.dataclass(frozen=True)
        class Holder:
            tensor: torch.Tensor

        whole = torch.arange(35, dtype=torch.float16, device=DEVICE).view(5, 7)
        inputs = {"whole": whole, "nested": [(Holder(whole.T[1:]),)], "other": "text"}
        copies = Copies(whole, 3)
        copy, part = tensors_in(replaced(inputs, lambda tensor: copies.like(tensor, 2)))
        self.assertEqual((part.stride(), part.data_ptr() % 16), ((1, 7), 2))
        self.assertTrue(torch.equal(copy, whole))
        part.zero_()
        self.assertEqual((float(copy[0, 1]), float(whole[0, 1])), (0, 1))
        self.assertFalse(copies.changed() or copies.broken())

    def test_allocations_are_poisoned_or_zero(self):
        with GuardedAllocations(DEVICE) as allocations:
            unset = torch.empty_like(torch.ones(3, 4, dtype=torch.bfloat16, device=DEVICE).T)
            zeros = unset.new_zeros(5)
        self.assertTrue(unset.isnan().all() and not zeros.any())
        self.assertEqual((unset.stride(), len(allocations.made)), ((1, 4), 2))


unittest.main()
