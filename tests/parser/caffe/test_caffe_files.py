"""The formats of prototxt and caffemodel files, atc's flags on them, and their mistakes."""

import json
import subprocess

import numpy as np
import pytest

import openatc
from bench.caffe.files import caffemodel, field
from caffe_helpers import inputs, layer, load, run_opencv, write
from error_helpers import refused
from onnx_helpers import assert_close, random

X, W, B = random(2, 3, 2, 2), random(5, 12), random(5)
WEIGHTS = {"fc": [W, B]}
DENSE = X.reshape(2, -1) @ W.T + B
RELU = np.maximum(DENSE, 0)
HEAD = inputs(x=X.shape)
NET = f"""{HEAD}layer {{
  name: "fc" type: "InnerProduct" bottom: "x" top: "y"  # größer
  inner_product_param {{
    num_output: 5
    weight_filler {{ type: "xavier" }}
  }}
}}
layer {{ name: "relu" type: "ReLU" bottom: "y" top: "y" }}
"""
OLD_NET = """name: 'old' input: "x" input_dim: 2 input_dim: 3 input_dim: 2 input_dim: 2
layers { name: "fc" type: INNER_PRODUCT bottom: "x" top: "y" blobs_lr: 1 param: "w"
         inner_product_param { num_output: 5 } }
layers { name: "relu" type: RELU bottom: "y" top: "y" }
"""


@pytest.mark.parametrize("old_weights", [False, True])
@pytest.mark.parametrize("text", [NET, OLD_NET], ids=["new", "old"])
def test_old_and_new_formats(tmp_path, text, old_weights):
    result = load(tmp_path, text, WEIGHTS, old_weights).run([X])
    assert_close(result, [RELU])
    assert_close(result, run_opencv(tmp_path, {"x": X}))


def test_other_spellings(tmp_path):
    text = """input: 'x'; input_shape: < dim: [2, 0x3, 2, 2] >,
    layer: { type: "Pow" 'er' bottom: "x" top: "y" power_param { scale: -2.f, shift: 1e0 } }
    layer { name: "s" type: "Scale" bottom: "y" top: "y"
            blobs { shape { dim: 3 } data: [1, 2, 3] } }"""
    gains = np.arange(1, 4, dtype=np.float32)[:, None, None]
    assert_close(load(tmp_path, text).run([X]), [(1 - 2 * X) * gains])
    assert_close(load(tmp_path, NET, {"fc": [W.astype(float), B.astype(float)]}).run([X]), [RELU])


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_files_as_editors_save_them(tmp_path, encoding, end):
    files = write(tmp_path, NET, WEIGHTS)
    files["model"].write_bytes(NET.replace("größer", "全连接").replace("\n", end).encode(encoding))
    assert_close(openatc.Model(openatc.compile(output=tmp_path / "net", **files)).run([X]), [RELU])


@pytest.mark.parametrize(
    ("rule", "is_kept"),
    [
        ("include { phase: TRAIN }", False),
        ("include { phase: TRAIN } include { phase: TEST }", True),
        ("exclude { phase: TEST }", False),
        ("exclude { phase: TRAIN }", True),
        ('include { stage: "deploy" min_level: 2 max_level: 2 }', True),
        ('include { stage: "deploy" stage: "other" }', False),
        ('include { not_stage: "deploy" }', False),
        ("include { min_level: 3 }", False),
        ("include { max_level: 1 }", False),
    ],
)
def test_rules_choose_the_layers(tmp_path, rule, is_kept):
    text = 'state { level: 2 stage: "deploy" }' + NET
    text += layer("Data", "include { phase: TRAIN }", "", "x")
    text += layer("Power", f"power_param {{ scale: 2 }} {rule}", "y", "y")
    assert_close(load(tmp_path, text, WEIGHTS).run([X]), [RELU * (1 + is_kept)])


def test_a_layer_in_place_changes_only_what_later_layers_read(tmp_path):
    text = HEAD + layer("AbsVal", tops="early") + layer("ReLU", tops="x")
    text += (
        layer("TanH", tops="late") + layer("TanH", tops="no") + layer("Silence", "", "no", "", "s")
    )
    model = load(tmp_path, text)
    assert [port.name for port in model.outputs] == ["early", "late"]
    assert_close(model.run({"x": X}), [abs(X), np.tanh(np.maximum(X, 0))])


@pytest.mark.parametrize("stored", [{"a": [W]}, {"b": [W]}, {"b": [-W], "a": [W]}])
def test_layers_share_named_params(tmp_path, stored):
    dense = 'param { name: "w" } inner_product_param { num_output: 5 bias_term: false }'
    text = HEAD + layer("InnerProduct", dense, tops="a") + layer("InnerProduct", dense, tops="b")
    assert_close(load(tmp_path, text, stored).run([X]), [DENSE - B] * 2)


def test_flags_for_inputs_and_outputs(tmp_path):
    text = NET + layer("SoftmaxWithLoss", bottoms="y", tops="loss")
    flags = {"input_shape": "x:-1,3,2,2", "dynamic_batch_size": "1,2", "output_type": "fc:0:FP16"}
    model = load(tmp_path, text, WEIGHTS, out_nodes="y;fc:0", **flags)
    assert [port.name for port in model.outputs] == ["y", "fc:0"]
    assert_close(model.run([X[:1]]), [RELU[:1], DENSE[:1].astype(np.float16)], rtol=1e-3)
    with refused("--out_nodes", '"fc:1"'):
        load(tmp_path, text, WEIGHTS, out_nodes="fc:1")
    shapeless = 'input: "x"\n' + NET.removeprefix(HEAD)
    assert_close(load(tmp_path, shapeless, WEIGHTS, input_shape="x:2,3,2,2").run([X]), [RELU])
    with refused("net.prototxt:1", "--input_shape"):
        load(tmp_path, shapeless, WEIGHTS)


def test_the_command(tmp_path):
    def atc(line):
        return subprocess.run(["atc", *line.split()], cwd=tmp_path, capture_output=True, text=True)

    write(tmp_path, NET, WEIGHTS)
    (tmp_path / "deploy.txt").write_text(NET)
    for flags in ("--framework=0 --model=net.prototxt", "--model=deploy.txt"):
        result = atc(f"{flags} --weight=net.caffemodel --output=net")
        assert (result.returncode, result.stderr) == (0, "")
        assert_close(openatc.Model(tmp_path / "net.om").run([X]), [RELU])
    assert "--weight=" in atc("--model=net.prototxt --output=net").stderr
    assert "--model=net.prototxt" in atc("--model=net.caffemodel --output=net").stderr

    write(tmp_path, NET + layer("Odd", tops="a") + layer("Relu", tops="b") + layer("Odd", tops="c"))
    result = atc("--mode=3 --model=net.prototxt")
    assert result.stdout.splitlines()[-1].startswith("E19010: 2 operators")
    for phrase in ('Odd: 2 nodes, such as "a" on line 10', "near matches: ReLU", "domi::CAFFE"):
        assert phrase in result.stderr
    report = json.loads((tmp_path / "check_result.json").read_text())
    assert (report["pass"], report["fail"]) == (2, 3)


@pytest.mark.parametrize(
    ("known", "line", "extra"),
    [
        ("num_output: 5", 5, "normalize: false"),
        ('type: "ReLU"', 9, "quantization_param { bits: 8 }"),
        ('type: "ReLU"', 9, "include { phase: TEST weekday: 3 }"),
        ('type: "ReLU"', 9, "param { weekday: 3 }"),
        ('type: "Input"', 1, "transform_param { scale: 0.5 }"),
        ('top: "y" }', 9, 'engine: "MKLDNN"'),
    ],
)
def test_a_field_of_another_fork_is_refused(tmp_path, known, line, extra):
    text = NET.replace(known, f"{known} {extra}")
    with refused(f"net.prototxt:{line}", f"(first on line {line})", code="UNSUPPORTED"):
        load(tmp_path, text, WEIGHTS)


def test_one_error_names_all_unknown_fields(tmp_path):
    text = NET.replace("num_output: 5", "num_output: 5 normalize: false").replace(
        'type: "ReLU"', 'type: "ReLU" relu_param { ceiling: 6 }'
    )
    with refused("normalize (first on line 5), ceiling (first on line 9)", code="UNSUPPORTED"):
        load(tmp_path, text, WEIGHTS)


@pytest.mark.parametrize(
    ("right", "wrong", "line", "phrase"),
    [
        ("num_output: 5", "num_ouput: 5", 5, "did you mean num_output?"),
        ("num_output: 5", "num_output 5", 5, "a colon"),
        ("num_output: 5", "num_output: 5.5", 5, "whole number"),
        ("num_output: 5", "num_output: 0", 5, "1 or more"),
        ("num_output: 5", "num_output: 99999999999", 5, "32 bits"),
        ("num_output: 5", "", 4, "num_output is missing"),
        ("num_output: 5", "num_output: 5\nnum_output: 6", 6, "line 5 gives num_output too"),
        ("num_output: 5", "num_output: 5 bias_term: no", 5, "true or false"),
        ("num_output: 5", "num_output: 5 axis: 4", 5, "axis is 4"),
        ('top: "y" }', 'top: "y" relu_parm { negative_slope: 1 } }', 9, "mean relu_param?"),
        ('bottom: "x"', 'bottom: "z"', 3, 'the top "z"'),
        ('bottom: "x"', 'botom: "x"', 3, "did you mean bottom?"),
        ('bottom: "x"', 'bottom: "x" bottom: "x"', 2, "2 bottoms"),
        ('bottom: "y"', 'bottom: "x"', 9, "made twice"),
        ('"fc"', "fc", 3, "in quotes"),
        ('"fc"', "“fc”", 3, "U+201C"),
        ('"xavier"', '"xavier', 6, "line boundaries"),
        ("  }\n}", "  }\n", 2, "never closed"),
        ("  }\n}", "  }\n}}", 8, "closes nothing"),
        ('layer { name: "relu"', 'layers { name: "relu"', 9, "one format"),
        ("num_output: 5", "a {" * 200, 5, "nest"),
        ("num_output: 5", "num_output: 6", 2, "has to be [6,12], but"),
        ("num_output: 5", "num_output: 5 bias_term: false", 2, "takes 1 blob, but"),
        ('"relu"', '"fc"', 9, "told apart"),
        ('"fc"', '"fc8"', 2, 'nearest name there is "fc"'),
    ],
)
def test_a_mistake_gives_file_line_and_cause(tmp_path, right, wrong, line, phrase):
    with refused(f"net.prototxt:{line}", phrase):
        load(tmp_path, NET.replace(right, wrong), WEIGHTS)


@pytest.mark.parametrize(
    ("kind", "text", "phrase"),
    [
        ("Pooling", "pooling_param { pool: AVG kernel_size: 2 }", "MAX or AVE"),
        ("Pooling", "pooling_param { kernel_size: 2 pad: 2 }", "not below the kernel"),
        ("Pooling", "pooling_param { kernel_h: 2 }", "kernel_w is missing"),
        ("Pooling", "pooling_param { kernel_size: 2 global_pooling: true }", "no kernel"),
        ("Convolution", "convolution_param { num_output: 4 kernel_size: 1 group: 2 }", "groups"),
        ("Convolution", "convolution_param { num_output: 4 kernel_size: 1 stride: 0 }", "[0,0]"),
        ("LRN", "lrn_param { local_size: 4 }", "odd"),
        ("Eltwise", "eltwise_param { coeff: [1, 2] }", "2 coeff"),
        ("Slice", "slice_param { slice_point: 3 }", "do not cut"),
        ("Upsample", "upsample_param { scale: 1 }", "stride: 2"),
        ("Reshape", "reshape_param { shape { dim: 5 } }", "[2,3,2,2]"),
    ],
)
def test_parameters_that_caffe_refuses(tmp_path, kind, text, phrase):
    with refused(f'net.prototxt:2: layer "y" ({kind})', phrase):
        load(tmp_path, HEAD + layer(kind, text))


def test_files_for_training(tmp_path):
    with refused("net.prototxt:1", "Input layer", code="UNSUPPORTED"):
        load(tmp_path, layer("ImageData", bottoms="", tops="x") + layer("ReLU"))
    with refused("solver"):
        load(tmp_path, 'net: "train.prototxt" base_lr: 0.1')


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (caffemodel(WEIGHTS)[:-9], "cut short"),
        (b"", "is empty"),
        (NET.encode(), "binary .caffemodel"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (field(100, field(1, b"fc") + field(7, field(7, b"\x08\x05"))), "[5] has 0 values"),
        (caffemodel({"fc": [W.T.copy(), B]}), "has [12,5]"),
        (caffemodel({"fc": [W, B], "relu": [B]}), "takes 0 blobs"),
    ],
    ids=range(7),
)
def test_bad_weights(tmp_path, content, phrase):
    files = write(tmp_path, NET, WEIGHTS)
    files["weight"].write_bytes(content)
    with refused("net.caffemodel", phrase):
        openatc.compile(output=tmp_path / "net", **files)


def test_damaged_text_never_ends_the_process(tmp_path):
    text = HEAD + "".join(
        layer(kind, param, tops=f"y{i}")
        for i, (kind, param) in enumerate(
            [
                ("Pooling", "pooling_param { kernel_size: 2 stride: 1 pad: 1 }"),
                ("Reshape", "reshape_param { axis: 1 num_axes: 2 shape { dim: -1 } }"),
                ("ArgMax", "argmax_param { top_k: 2 axis: 1 }"),
                ("Permute", "permute_param { order: 1 }"),
                ("Upsample", "upsample_param { scale: 2 }"),
                ("LRN", "lrn_param { local_size: 3 norm_region: 1 }"),
            ]
        )
    )
    words, rng = text.split(" "), np.random.default_rng(0)
    numbers = [i for i, word in enumerate(words) if word.strip("[],-").isdigit()]
    outcomes = set()
    for trial in range(200):
        changed = list(words)
        at = rng.choice(numbers) if trial % 2 else rng.integers(len(words))
        changed[at] = rng.choice(["", "0", "-1", "-7", "5", "2147483647", "{", "x"])
        try:
            load(tmp_path, " ".join(changed))
            outcomes.add("compiled")
        except openatc.Error as error:
            assert "net.prototxt" in error.place and error.fix, error
            outcomes.add("refused")
    assert outcomes == {"compiled", "refused"}
