import numpy as np
import pytest

import openatc
from onnx_helpers import Const, check, check_node, node_model, random, run_node

SHAPES = [
    ((5,), (5,)),
    ((5,), (2, 5, 3)),
    ((2, 7, 5), (5,)),
    ((1, 37), (37, 131)),
    ((2, 3, 7, 5), (5, 19)),
    ((3, 1, 7, 5), (4, 5, 2)),
    ((2, 3, 4, 5), (2, 1, 5, 6)),
    ((3, 150, 90), (3, 90, 100)),
    ((6, 60, 40), (6, 40, 50)),
    ((3, 0), (0, 4)),
    ((0, 3, 2), (2, 4)),
]


@pytest.mark.parametrize(("left", "right"), SHAPES)
@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.threaded
def test_matmul_of_any_ranks(left, right, constant):
    a, b = random(*left), random(*right, seed=1)
    model, feeds = node_model("MatMul", [a, Const(b) if constant else b], free_dims=True)
    check(model, feeds, [(a.astype(np.float64) @ b).astype(np.float32)], atol=1e-4, threads=2)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32, np.uint64])
def test_integer_products_wrap(dtype):
    limits = np.iinfo(dtype)
    a, b = np.random.default_rng(0).integers(limits.min, limits.max, (2, 2, 3, 3), dtype)
    check_node("MatMul", [a, b], [a @ b])
    check_node("Gemm", [a[0], b[0], b[1]], [a[0].T @ b[0] * 2 + b[1]], transA=1, alpha=2.0)


def test_integer_gemm_rounds_toward_zero():
    a = np.array([[3], [-3]], np.int32)
    check_node("Gemm", [a, a[:1]], [np.array([[4], [-4]], np.int32)], alpha=0.5)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("addend", [(), (6,), (4, 1), (4, 6)])
@pytest.mark.parametrize(("trans_a", "trans_b"), [(0, 1), (1, 0)])
def test_gemm(dtype, addend, trans_a, trans_b):
    a, b, c = (random(*shape, dtype=dtype) for shape in [(4, 5), (5, 6), addend])
    expected = (0.5 * (a.astype(np.float64) @ b) - 2 * c).astype(dtype)
    tolerance = 16 * np.finfo(dtype).eps
    inputs = [a.T.copy() if trans_a else a, b.T.copy() if trans_b else b, c]
    attributes = {"alpha": 0.5, "beta": -2.0, "transA": trans_a, "transB": trans_b}
    check_node("Gemm", inputs, [expected], rtol=tolerance, atol=tolerance, **attributes)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(2, 3), (3, 4)]),
        ("bA", [(2, 3)]),
        ("ij->", [(2, 3)]),
        ("ii", [(3, 3)]),
        ("iji i->j i", [(3, 2, 3, 3)]),
        ("i,j", [(2,), (3,)]),
        ("i,i", [(3,), (3,)]),
        (",i->i", [(), (3,)]),
        ("bhqd,bkhd->bhqk", [(2, 3, 4, 5), (2, 6, 3, 5)]),
        ("abcd,dce->eba", [(2, 3, 4, 5), (5, 4, 2)]),
        ("...ij,...jk->...ik", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...j,j...", [(2, 3, 4), (4, 1)]),
        ("ij,jk,kl,lx->ix", [(2, 3), (3, 4), (4, 5), (5, 2)]),
        ("ij,ij,j->i", [(2, 3), (2, 3), (3,)]),
        ("ijx,jk->ik", [(2, 0, 2), (0, 3)]),
    ],
)
@pytest.mark.parametrize("free_dims", [False, True])
def test_einsum(equation, shapes, free_dims):
    inputs = [random(*shape, seed=i) for i, shape in enumerate(shapes)]
    expected = np.asarray(np.einsum(equation, *inputs))
    check_node("Einsum", inputs, [expected], equation=equation, free_dims=free_dims)


def test_einsum_of_narrow_integers_with_a_summed_axis_of_one():
    a, b = np.full((2, 1), 100, np.int8), np.full((3, 4), 7, np.int8)
    check_node("Einsum", [a, b], [np.einsum("ij,jk", a, b)], equation="ij,jk")


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        ("MatMul", [(2, 3), (4, 2)], {}, "inner sizes 3 and 4"),
        ("MatMul", [(), (3,)], {}, "too few axes"),
        ("Gemm", [(2, 3), (3, 2), (3,)], {}, "does not broadcast"),
        ("Einsum", [(2, 3)], {"equation": "ijk"}, "does not fit"),
        ("Einsum", [(2, 3)], {"equation": "ij->k"}, "no input has"),
        ("Einsum", [(2, 3)], {"equation": "i.->i"}, "more than letters"),
        ("Einsum", [(2, 3)], {"equation": "ij,j"}, "2 terms"),
        ("Einsum", [(2, 3), (3, 2)], {"equation": "ij,ij"}, "sizes 2 and 3"),
    ],
)
def test_refusals(op, shapes, attributes, message):
    with pytest.raises(openatc.Error, match=message):
        run_node(op, [random(*shape) for shape in shapes], **attributes)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize(
    ("a_shape", "c_shape", "transposes"),
    [
        ([5], [4], 1),
        ([2, 3, 5], [2, 1, 4], 0),
        ([2, 3, 5, 6], [3, 6, 1], 1),
        ([2, 3, 5], [], 0),
    ],
)
def test_gemm_of_any_rank(a_shape, c_shape, transposes, dtype):
    a, b, c = (np.round(4 * random(*shape)).astype(dtype) for shape in (a_shape, [4, 5], c_shape))
    rows = a.swapaxes(-1, -2) if transposes and a.ndim > 1 else a
    attributes = {"alpha": 2.0, "beta": 3.0, "transA": transposes, "transB": 1, "opset": 29}
    for weights in b, Const(b):
        check_node("Gemm", [a, weights, c], [2 * rows @ b.T + 3 * c], free_dims=True, **attributes)
