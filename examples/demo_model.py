"""The demo's model: `write FOLDER` saves it with an input, and `check FOLDER` checks the output."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

FIRST = [0.5, -1.0, 0.25]
SECOND = [1.0, 0.0, 2.0, -0.125]


def write(folder: Path) -> None:
    nodes = [
        helper.make_node("Polynomial", ["x"], ["a"], domain="com.example", coefficients=FIRST),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Polynomial", ["b"], ["y"], domain="com.example", coefficients=SECOND),
    ]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n"]) for name in "xy")
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.example", 1)]
    model = helper.make_model(helper.make_graph(nodes, "demo", [x], [y]), opset_imports=opsets)
    onnx.save(model, folder / "demo.onnx")
    np.save(folder / "x.npy", np.linspace(-2, 2, 100_000, dtype=np.float32))


def check(folder: Path) -> None:
    evaluate = np.polynomial.polynomial.polyval
    expected = evaluate(np.maximum(evaluate(np.load(folder / "x.npy"), FIRST), 0), SECOND)
    actual = np.load(folder / "output_0.npy")
    np.testing.assert_allclose(actual, expected, rtol=1e-5)
    print(f"All {actual.size} values agree with NumPy.")


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
