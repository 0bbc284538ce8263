"""Operators written in Python, in the process that defines them and in the compiler's worker."""

import gc
import os
import subprocess
import sys
import textwrap
import threading
import venv
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper

import openatc
from error_helpers import refused
from onnx_helpers import Const, node_model, parse, random

PACKAGE_PATH = str(Path(openatc.__file__).parent.parent)


def custom(text, **initializers):
    return parse(f'<ir_version: 10, opset_import: ["": 22, "my": 1]>\n{text}', 22, initializers)


@pytest.fixture
def load(tmp_path):
    def compile_and_load(model, **flags):
        return openatc.Model(openatc.compile(model, tmp_path / "model", **flags))

    return compile_and_load


@pytest.fixture
def run_node(load):
    def run(op, inputs, **options):
        model, feeds = node_model(op, inputs, domain="my", **options)
        return load(model).run(feeds)

    return run


def python(script, *arguments):
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script), *arguments],
        env={**os.environ, "PYTHONPATH": PACKAGE_PATH},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@openatc.operator
class PyRepeat:
    """Repeats each column."""

    def __init__(self, times: int = 2, gain=1.0):
        self.times, self.gain = times, gain

    def infer_shape(self, x):
        if len(x) != 2:
            raise ValueError("it takes a matrix")
        return x[0], x[1] * self.times

    def compute(self, x):
        return np.repeat(x, self.times, axis=1) * self.gain


REPEAT = """g (float[N,M] x) => (float[?,?] y) {
    [twice] r = my.PyRepeat<times = 3, gain = 2>(x)
    y = Relu(r) }"""


def test_the_rule_follows_free_dims(load):
    model = load(custom(REPEAT))
    assert model.outputs[0].shape == ("N", "3*M")
    for x in (random(2, 3), random(5, 1), random(0, 2)):
        np.testing.assert_array_equal(model.run([x])[0], np.maximum(np.repeat(x, 3, 1) * 2, 0))


def at_most(limit, n):
    try:
        return min(n, limit)
    except TypeError:
        return n


@pytest.mark.parametrize(
    "rule",
    [
        lambda n: (n - 3) // 2 + 1,
        lambda n: 20 - n,
        lambda n: -(-n // 4),
        lambda n: 1 + n % 3,
        lambda n: 100 // n,
        lambda n: np.prod([n, 2, n]),
        lambda n: np.int64(2) * n,
        lambda n: min(n, 6),
        lambda n: int(n / 2),
        lambda n: 1 if n == 5 else 2,
        lambda n: 1 if n in {5} else 2,
        lambda n: 2 * n if isinstance(n, int) else n,
        lambda n: at_most(6, n),
        lambda n: int(str(n)),
    ],
)
def test_rules_give_the_same_on_free_dims_as_on_numbers(load, rule):
    @openatc.operator
    class PyRuled:
        def infer_shape(self, x):
            return [rule(x[0])]

        def compute(self, x):
            return np.ones(rule(len(x)), np.float32)

    model = load(custom("g (float[N] x) => (int64[1] s) { y = my.PyRuled(x)\n s = Shape(y) }"))
    for size in (5, 8, 11):
        assert model.run([random(size)])[0].tolist() == [rule(size)]


def test_a_formula_is_kept_only_if_it_holds_for_large_sizes_too(load):
    @openatc.operator(outputs=2)
    class PyCapped:
        def infer_shape(self, x):
            assert not isinstance(x[0], int) or x[0] % 2 == 0
            return [at_most(5000, x[0])], [x[0] // 2]

        def compute(self, x):
            return x[:5000], x[::2]

    model = load(custom("g (float[N] x) => (y, z) { y, z = my.PyCapped(x) }"))
    assert model.outputs[0].shape is None and "N" in model.outputs[1].shape[0]
    assert [len(y) for y in model.run([random(6000)])] == [5000, 3000]


@pytest.mark.parametrize(
    ("name", "domain", "opset"), [("Adam", "ai.onnx.preview.training", 22), ("Mish", "", 17)]
)
def test_a_standard_node_is_never_captured(tmp_path, name, domain, opset):
    (tmp_path / "ops.py").write_text(
        f"import openatc\n@openatc.operator\nclass {name}:\n def compute(self, x): return x"
    )

    def compile_in(domain):
        model = parse("g (float[2] x) => (y) { y = Neg(x) }", opset)
        model.graph.node[0].op_type, model.graph.node[0].domain = name, domain
        openatc.compile(model, tmp_path / "model", op_register_files=tmp_path / "ops.py")

    compile_in("my")
    with refused("E19010", "ops.py:2 takes this node only in a domain where the name is free"):
        compile_in(domain)


def test_several_outputs_of_other_types_and_sizes_that_depend_on_data(run_node):
    @openatc.operator("PyPositive", outputs=["values", "places"])
    class Positive:
        def infer_type(self, x):
            return x, np.int64

        def infer_shape(self, x):
            return (None,), (None,)

        def compute(self, x):
            return x[x > 0], np.flatnonzero(x > 0)

    values, places = run_node("PyPositive", [np.float16([1, -2, 3])], outputs=2)
    assert (values.dtype, values.tolist(), places.tolist()) == (np.float16, [1, 3], [0, 2])


def test_attributes_and_absent_inputs_arrive_as_python_values(run_node):
    seen = []

    @openatc.operator
    class PyWitness:
        def __init__(self, flag: bool, ratio: float, sizes=(1, 2), mode="same", **others):
            self.attrs = dict(flag=flag, ratio=ratio, sizes=sizes, mode=mode, **others)

        def compute(self, x, bias=None, scale=None):
            seen.append((self.attrs, bias, scale.tolist()))
            return x

    table = helper.make_tensor("", onnx.TensorProto.INT32, [2], [7, 8])
    others = {"words": ["é", ""], "rates": [0.1, float("inf")], "table": table}
    run_node("PyWitness", [random(1), None, np.int8([4])], flag=1, ratio=3, **others)
    ((attrs, bias, scale),) = seen
    assert attrs.pop("table").tolist() == [7, 8]
    expected = {"flag": True, "ratio": 3.0, "sizes": [1, 2], "mode": "same"}
    assert repr(attrs) == repr({**expected, "rates": [0.1, float("inf")], "words": ["é", ""]})
    assert (bias, scale) == (None, [4])
    with refused('"ratio"', "is missing"):
        run_node("PyWitness", [random(1)], flag=1)
    with refused("takes at most 3"):
        run_node("PyWitness", [random(1)] * 4, flag=1, ratio=1.0)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint64, np.complex64, ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(), (2, 0), (2, 3)])
def test_types_and_layouts(run_node, dtype, shape):
    @openatc.operator
    class PyTranspose:
        def infer_shape(self, x):
            return x[::-1]

        def compute(self, x):
            return x.T

    x = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)
    (y,) = run_node("PyTranspose", [x])
    assert (y.dtype, y.shape, y.tolist()) == (x.dtype, x.T.shape, x.T.tolist())


def test_an_operator_may_change_and_keep_its_input(load):
    kept = []

    @openatc.operator
    class PyGrabby:
        def compute(self, x):
            x += 1
            kept.append(x)
            return x

    model = load(custom("g (float[2] x) => (float[2] y) { a = my.PyGrabby(x)\n y = Add(a, x) }"))
    assert [model.run([np.float32([n, 0])])[0].tolist() for n in (1, 5)] == [[3, 1], [11, 1]]
    assert [each.tolist() for each in kept] == [[2, 1], [6, 1]]


@pytest.mark.parametrize("pure", [True, False])
def test_only_a_pure_operator_is_folded(tmp_path, pure):
    @openatc.operator(pure=pure)
    class PySquare:
        def infer_shape(self, x):
            return x

        def compute(self, x):
            return x * x

    weights = random(300)
    model, _ = node_model("PySquare", [Const(weights)], domain="my")
    path = openatc.compile(model, tmp_path / "model")
    result = subprocess.run(
        ["omtool", "run", path, f"--output={tmp_path}"], capture_output=True, text=True
    )
    if pure:
        np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), weights * weights)
    else:
        assert result.returncode == 1
        assert 'no layer or operator named "PySquare" is registered' in result.stderr


@pytest.mark.parametrize(
    ("result", "phrase"),
    [
        (lambda x: x.astype(np.float64), "returned f64[3] for output 0, which is declared f32[3]"),
        (lambda x: x[:2], "returned f32[2] for output 0, which is declared f32[3]"),
        (lambda x: (x, x), "returned 2 results, and the node has 1 outputs"),
        (lambda x: None, "returned None for output 0"),
        (lambda x: "text", "returned a str"),
        (lambda x: 1 // 0, "ZeroDivisionError"),
        (lambda x: sys.exit(3), "SystemExit: 3"),
    ],
)
def test_a_bad_result_names_the_node_and_the_class(load, result, phrase):
    @openatc.operator
    class PyFaulty:
        def infer_shape(self, x):
            return x

        def compute(self, x):
            return result(x)

    model = load(custom("g (float[3] x) => (float[3] y) { [culprit] y = my.PyFaulty(x) }"))
    with refused('node "culprit"', f"{__file__}:", phrase, code="PLUGIN_FAILED"):
        model.run([random(3)])


def test_an_exception_in_a_rule_comes_with_its_traceback(load):
    phrases = ['node "twice"', "in infer_shape", 'raise ValueError("it takes a matrix")']
    with refused(*phrases, code="PLUGIN_FAILED"):
        load(custom(REPEAT.replace("N,M", "N")))


def test_an_interrupt_stays_one(run_node):
    @openatc.operator
    class PyInterrupted:
        def compute(self, x):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_node("PyInterrupted", [random(1)])


def test_a_bad_class_is_refused_where_it_is_defined():
    with pytest.raises(TypeError, match="no compute method"):
        openatc.operator(type("Empty", (), {}))
    with pytest.raises(TypeError, match="not a class"):
        openatc.operator(lambda x: x)


def test_each_thread_has_an_instance_of_its_own_until_the_model_goes(load, run_node):
    instances = weakref.WeakSet()
    together = threading.Barrier(3)

    @openatc.operator
    class PyMeeting:
        def compute(self, x):
            instances.add(self)
            self.x = x
            together.wait(timeout=60)
            return self.x * 2

    model = load(custom("g (float[1] x) => (float[1] y) { y = my.PyMeeting(x) }"))
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(model.run, [[np.float32([n])] for n in range(3)]))
    assert [result[0].item() for result in results] == [0, 2, 4]
    assert len(instances) == 3
    del model
    gc.collect()
    run_node("PyRepeat", [random(1, 1)])
    assert len(instances) == 0


def test_fork_and_exit_while_a_thread_is_in_an_operator(tmp_path):
    onnx.save(custom("g (float[1] x) => (float[1] y) { y = my.Slow(x) }"), tmp_path / "m.onnx")
    script = """
        import os, sys, threading, time, numpy as np, openatc
        entered = threading.Event()

        @openatc.operator
        class Slow:
            def compute(self, x):
                if x[0] == 0:
                    entered.set()
                    time.sleep(0.3)
                return x + 1

        model = openatc.Model(openatc.compile(sys.argv[1], sys.argv[1]))
        threading.Thread(target=model.run, args=[[np.float32([0])]], daemon=True).start()
        entered.wait()
        if os.fork() == 0:
            print(model.run([np.float32([4])])[0], flush=True)
            os._exit(0)
        os.wait()
    """
    assert python(script, tmp_path / "m.onnx") == "[5.]\n"


WORKER_OPERATOR = """
import numpy as np
import openatc

@openatc.operator(pure=True)
class Doubled:
    def infer_shape(self, x):
        {}
        return x

    def compute(self, x):
        return x * 2
"""


def atc(folder, *flags, statement="pass", python=sys.executable):
    """Compiles a model that is constant, and so needs the worker and then no Python."""
    (folder / "ops.py").write_text(WORKER_OPERATOR.format(statement))
    model, _ = node_model("Doubled", [Const(np.arange(2**19, dtype=np.float32))], domain="my")
    onnx.save(model, folder / "model.onnx")
    flags = ("--model=model.onnx", "--output=model", "--op_register_files=ops.py", *flags)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = ["atc", "--framework=5", f"--python={python}", *flags]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=120)


def test_the_worker_folds_without_the_package_and_whatever_is_printed(tmp_path):
    (tmp_path / "numpy.py").write_text("raise SystemExit('a file that nobody listed')")
    noisy = (
        "import os, sys; print('x' * 70000); os.write(1, b'raw'); assert not sys.stdin.read();"
        "open('marker', 'w').close()"
    )
    result = atc(tmp_path, "--working_dir=new/folder", statement=noisy)
    assert result.returncode == 0, result.stderr
    assert "raw" in result.stderr and "xx" not in result.stdout
    assert (tmp_path / "new/folder/marker").exists()
    (y,) = openatc.Model(tmp_path / "model.om").run([])
    np.testing.assert_array_equal(y, np.arange(2**19) * 2)


@pytest.mark.parametrize(
    ("statement", "phrase"),
    [
        ("import os; os._exit(7)", "exited with status 7"),
        ("import os; os.kill(os.getpid(), 9)", "signal 9"),
        ("import os; os.closerange(3, 100)", "exited with status 1"),
        ("raise SystemExit(0)", "SystemExit"),
        ("raise OSError('\\udcff')", "OSError: \\udcff"),
        ("syntax error", 'ops.py", line 8'),
    ],
)
def test_the_workers_end_is_an_error(tmp_path, statement, phrase):
    result = atc(tmp_path, statement=statement)
    assert result.returncode == 1
    assert phrase in result.stderr and "fix:" in result.stderr
    assert not (tmp_path / "model.om").exists()


def test_a_thread_that_never_ends_does_not_hold_the_compiler(tmp_path):
    endless = "import threading as t; t.Thread(target=t.Event().wait).start()"
    assert atc(tmp_path, statement=endless).returncode == 0


def test_an_interpreter_that_cannot_serve(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    for python, phrase in [
        (tmp_path / "bare/bin/python", "No module named 'numpy'"),
        (tmp_path / "absent", "No such file"),
        ("true", "exited with status 0"),
    ]:
        result = atc(tmp_path, python=python)
        assert result.returncode == 1
        assert phrase in result.stderr and "--python" in result.stderr


def test_files_given_to_compile_stay_out_of_this_process(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", PACKAGE_PATH)
    file = tmp_path / "ops.py"
    # With the real package at hand, and as an editor on Windows saves it.
    text = WORKER_OPERATOR.format("assert openatc.sysconfig.get_include_dir()")
    file.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    model = custom("g (float[2] x) => (float[2] y) { y = my.Doubled(x) }")
    path = openatc.compile(model, tmp_path / "model", op_register_files=[file])
    with refused('"Doubled" is registered', "load_operators", code="NOT_FOUND"):
        openatc.Model(path)
    with refused("absent.py", code="NOT_FOUND"):
        openatc.compile(model, path, op_register_files=[file, tmp_path / "absent.py"])

    script = """
        import sys, numpy as np, openatc
        openatc.load_operators(sys.argv[1])
        assert openatc.loaded_operator_files() == [sys.argv[1]]
        print(openatc.Model(sys.argv[2]).run([np.float32([1, 2])])[0])
    """
    assert python(script, file, path) == "[2. 4.]\n"


def test_it_is_a_function_in_ops():
    x = random(2, 2)
    np.testing.assert_array_equal(openatc.ops.py_repeat(x, gain=3), np.repeat(x, 2, 1) * 3)
    for phrase in ("Repeats each column.", "times", "gain"):
        assert phrase in openatc.ops.PyRepeat.__doc__


def test_a_bool_default_is_shown_as_one():
    @openatc.operator
    class PyFlagged:
        def __init__(self, flag=True, flags=(False, True), count=1):
            pass

        def compute(self, x):
            return x

    function = openatc.ops.PyFlagged
    assert "flag=True, flags=[False, True], count=1" in str(function.__signature__)
    assert "Bool = true" in function.__doc__


def test_a_file_runs_again_only_if_it_has_changed(tmp_path, capsys, run_node):
    file = tmp_path / "edited.py"
    text = WORKER_OPERATOR.format("pass").replace("Doubled", "PyEdited") + "print('ran')"
    for factor, printed in [(2, "ran\n"), (2, ""), (3, "ran\n")]:
        file.write_text(text.replace("* 2", f"* {factor}"))
        openatc.load_operators(file)
        assert capsys.readouterr().out == printed
        assert run_node("PyEdited", [np.float32([1])])[0].tolist() == [factor]
