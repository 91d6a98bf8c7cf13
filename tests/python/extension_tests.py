"""<weft/python.hpp> as Python sees it. check_extension.py builds the modules and runs this."""

import array
import ctypes
import doctest
import importlib.util
import re
import unittest
import weakref
from pathlib import Path

import numpy as np
import weft_cases as cases
import weft_example as example
from numpy.testing import assert_allclose, assert_array_equal

TYPES = ["bool", "float16", "float32", "float64", "complex64", "complex128"]
TYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


class Producer:
    """Speaks DLPack and nothing else, as PyTorch does."""

    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()


class GpuProducer(OldProducer):
    def __dlpack__(self, stream=None):
        capsule = super().__dlpack__()
        pointer_in = ctypes.pythonapi.PyCapsule_GetPointer
        pointer_in.restype, pointer_in.argtypes = (
            ctypes.c_void_p,
            [ctypes.py_object, ctypes.c_char_p],
        )
        device_type = pointer_in(capsule, b"dltensor") + ctypes.sizeof(ctypes.c_void_p)
        ctypes.c_int32.from_address(device_type).value = 2
        return capsule


class NegatedProducer(Producer):
    """As the imaginary part of a conjugate is in PyTorch."""

    requires_grad = False

    def is_conj(self):
        return False

    def is_neg(self):
        return True


def matrix():
    return np.arange(24.0).reshape(4, 6).copy()


def read_only(values):
    values.flags.writeable = False
    return values


class Case(unittest.TestCase):
    def refuses(self, message, function, *arguments, error=TypeError):
        with self.assertRaisesRegex(error, re.escape(message)):
            function(*arguments)


class Sharing(Case):
    def test_the_examples_comment_is_true(self):
        source = Path(__file__).parents[2] / "examples/python/weft_example.cpp"
        text = "\n".join(re.findall(r"^//(.*)", source.read_text().split("#include")[0], re.M))
        test = doctest.DocTestParser().get_doctest(text, {}, source.name, None, 0)
        self.assertEqual(tuple(doctest.DocTestRunner().run(test)), (0, 5))

    def test_layouts(self):
        x = matrix()
        broadcast = np.broadcast_to(x[0], (3, 6))
        for given in (x, x.T, x[::2, 1::3], x[::-1, ::-2], x[1:2], read_only(x[1:]), broadcast):
            for wrap in (np.asarray, Producer, memoryview):
                with self.subTest(strides=given.strides, wrap=wrap):
                    assert_allclose(example.lengths(wrap(given)), np.linalg.norm(given, axis=1))
                    back = cases.same(wrap(given))
                    assert_array_equal(back, given, strict=True)
                    self.assertEqual(back.ctypes.data, given.ctypes.data)
                    self.assertFalse(back.flags.writeable)

    def test_writes_reach_the_caller(self):
        for wrap in (np.asarray, Producer, OldProducer, memoryview):
            x, expected = matrix(), matrix()
            example.scale(wrap(x[::-2, 1]), 3)
            cases.same_writable(wrap(x.T))[5, 0] = -1
            expected[::-2, 1] *= 3
            expected[0, 5] = -1
            assert_array_equal(x, expected)
        plain = array.array("d", [1, 2])
        example.scale(plain, 2)
        self.assertEqual(plain.tolist(), [2, 4])

    def test_no_axes_and_no_elements(self):
        x = np.array(2.5)
        back = cases.same_scalar(x)
        back[()] = 4
        self.assertEqual((back.shape, x), ((), 4))
        for empty in (np.zeros((0, 3)), np.zeros((3, 0)), matrix()[::-1, 2:2]):
            assert_array_equal(cases.same_writable(empty), empty, strict=True)
            assert_array_equal(example.lengths(empty), np.zeros(len(empty)), strict=True)

    def test_element_types(self):
        for name in TYPES:
            with self.subTest(name):
                x = np.array([0, 1, -2, 100, 7]).astype(name)[::-2]
                if x.dtype.kind == "c":
                    x *= 1 + 2j
                self.assertEqual(cases.listed(x), x.astype(complex).tolist())
                back = cases.same_of_any_type(x)
                assert_array_equal(back, x, strict=True)
                self.assertEqual(back.ctypes.data, x.ctypes.data)
        self.assertEqual(cases.listed(cases.same_of_any_type(cases.brain_floats())), [1.5, -2])

    def test_containers_and_overloads(self):
        self.assertEqual([cases.first_or(x, 7) for x in (None, np.ones(2))], [7, 1])
        self.assertEqual(cases.count(list(matrix())), 4)
        self.refuses("incompatible", cases.count, [np.ones(2), np.ones(2, "int8")])
        for bits in (32, 64):
            for number in (2.0, 2):
                self.assertEqual(cases.width(np.ones(2, f"float{bits}"), number), bits)
                self.assertEqual(cases.width_of_last(number, np.ones(2, f"float{bits}")), bits)
        self.refuses("dtype=float64", cases.width, np.ones(2, "int8"), 2)
        single, double = np.ones(2, "float32"), np.ones(2)
        for number in (2.0, 2):
            pairs = (single, single), (single, double), (double, double)
            self.assertEqual([cases.width_of_pair(number, *pair) for pair in pairs], [32, 48, 64])
            self.assertEqual([cases.width_apart(x, number, y) for x, y in pairs[:2]], [32, 48])
        self.assertEqual([cases.rank(x) for x in (double, np.array(2, "float32"))], [1, 0])


class Lifetimes(Case):
    def test_a_tensor_gives_its_memory(self):
        values, address = cases.with_address(1000)
        self.assertEqual(values.ctypes.data, address)
        values[:] = 5
        part = values[10:]
        del values
        self.assertNotIn(address, [cases.with_address(1000)[1] for _ in range(10)])
        assert_array_equal(part, 5)

    def test_a_returned_view_keeps_the_argument(self):
        x = matrix()
        alive = weakref.ref(x)
        column = example.column(Producer(x), 2)
        del x
        self.assertIsNotNone(alive())
        assert_array_equal(column, matrix()[:, 2])
        del column
        self.assertIsNone(alive())

    def test_a_kept_view_keeps_the_argument(self):
        holder, x = cases.Holder(), np.arange(3.0)
        alive = weakref.ref(x)
        holder.keep(x)
        x[0] = 9
        del x
        assert_array_equal(holder.kept(), [2, 1, 9])
        self.assertIsNotNone(alive())
        holder.drop_on_a_thread()
        self.assertIsNone(alive())

    def test_a_refused_argument_is_let_go(self):
        x = np.ones(3)
        alive = weakref.ref(x)
        self.refuses("rank 2", cases.same, x)
        del x
        self.assertIsNone(alive())

    def test_members(self):
        holder = cases.Holder()
        member, view, copy = holder.tensor, holder.view(), holder.copy()
        view[0] = 8
        assert_array_equal([member, copy], [[8, 2, 3], [1, 2, 3]])
        self.assertFalse(member.flags.owndata)
        given = np.arange(10.0)
        holder.tensor = given[::-2]
        given[:] = 0
        assert_array_equal(holder.tensor, [9, 7, 5, 3, 1])
        del holder
        assert_array_equal([member, view], [[8, 2, 3]] * 2)

    def test_memory_that_weft_does_not_own(self):
        holder = cases.Holder()
        copy, shared = holder.plain(), holder.plain_shared()
        shared[0] = 6
        assert_array_equal([copy, holder.plain()], [[4, 5], [6, 5]])

    def test_an_ended_borrow_is_refused(self):
        assert_array_equal(cases.view_of_temporary(), [1, 2])
        self.refuses("outlived the storage", cases.view_of_local, error=RuntimeError)
        holder = cases.Holder()
        holder.keep_own()
        holder.tensor = np.ones(7)
        self.refuses("outlived the storage", holder.kept, error=RuntimeError)


class Refusals(Case):
    def test_both_sides_are_named(self):
        unaligned = np.zeros(49, "uint8")[1:].view("float64").reshape(2, 3)
        field = np.zeros((2, 3), "float64, int32")["f0"]
        for given, description in [
            (np.ones((2, 3), "float32"), "float32 of shape (2, 3)"),
            (Producer(np.ones((2, 3), "int64")), "int64 of shape (2, 3)"),
            (np.ones(3), "float64 of shape (3,)"),
            (np.ones((1,) * 20), "float64 of shape (1, 1, "),
            (np.ones((2, 3), ">f8"), ">f8 of shape (2, 3), whose type or layout"),
            (np.ones((2, 3), object), "object of shape (2, 3)"),
            (field, "float64 of shape (2, 3), whose type or layout"),
            (unaligned, "float64 of shape (2, 3), which is not aligned"),
            (GpuProducer(matrix()), "float64 of shape (4, 6) on device type 2"),
            (NegatedProducer(matrix()), "float64 of shape (4, 6), which first needs resolve_neg()"),
        ]:
            with self.subTest(description):
                message = f"float64 of rank 2, but got {description}"
                self.refuses(f"expected {message}", cases.same, given)
                self.refuses(f"expected writable {message}", cases.same_writable, given)

    def test_the_last_overload_names_both_sides(self):
        x = np.ones((2, 3), "int8")
        message = "expected float32 of rank 1 or float64 of rank 1, but got int8 of shape (2, 3)"
        for number in (2.0, 2):
            self.refuses(message, cases.width_of_pair, number, x, x)
        self.refuses("expected float64 of rank 1, but", lambda: cases.width_of_pair(2, y=x, x=x))
        self.refuses("incompatible", cases.width_of_pair, 2, "text", x)

    def test_read_only(self):
        message = "expected writable float64 of rank 2, but got read-only float64 of shape (4, 6)"
        for wrap in (np.asarray, Producer, memoryview):
            self.refuses(message, cases.same_writable, wrap(read_only(matrix())))

    def test_what_is_no_array(self):
        for given in ([[1.0]], None, 2.0, "text"):
            self.refuses("ndarray[dtype=float64, shape=(*, *)", cases.same, given)
            self.refuses(type(given).__name__, cases.same, given)

    def test_wefts_errors(self):
        self.refuses("index 6", example.column, matrix(), 6, error=RuntimeError)
        repeated = np.lib.stride_tricks.as_strided(np.ones(1), (3,), (0,))
        self.refuses("overlaps itself", example.scale, repeated, 2, error=RuntimeError)


@unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
class PyTorch(Case):
    def test_sharing(self):
        import torch

        x = torch.from_numpy(matrix()).clone()
        assert_allclose(example.lengths(x.T), x.norm(dim=0).numpy())
        example.scale(x[:, 1], 2)
        self.assertEqual(x[:, 1].tolist(), [2, 14, 26, 38])
        self.assertEqual(torch.from_dlpack(cases.same_writable(x)).data_ptr(), x.data_ptr())
        self.assertEqual(cases.same_scalar(x[1, 0]), 6)
        self.assertEqual(cases.same(x[:0]).shape, (0, 6))
        for name in [*TYPES, "bfloat16"]:
            values = torch.tensor([0, 1, 100]).to(getattr(torch, name))
            self.assertEqual(cases.listed(values), values.tolist())
        made = torch.from_dlpack(cases.brain_floats())
        self.assertEqual((made.dtype, made.tolist()), (torch.bfloat16, [1.5, -2]))

    def test_refusals(self):
        import torch

        z = torch.tensor([1 + 2j])
        self.refuses("but got float32 of shape (2, 3)", cases.same, torch.ones(2, 3))
        self.refuses("detach()", cases.same, torch.ones(2, 3).double().requires_grad_())
        self.refuses("resolve_conj()", cases.same_complex, z.conj())
        self.refuses("resolve_neg()", example.scale, z.cdouble().conj().imag, 2)
        self.refuses("but got torch.float64", cases.same, torch.eye(2).double().to_sparse())


if __name__ == "__main__":
    unittest.main()
