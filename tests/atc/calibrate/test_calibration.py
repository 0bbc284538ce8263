"""What calibration computes: ranges, weights, pins, the report and the floor."""

import os
import pty
import subprocess
import warnings

import numpy as np
import onnx
import pytest

import openatc
from error_helpers import refused
from onnx_helpers import assert_close, load, parse, random, run_onnxruntime

pytestmark = pytest.mark.filterwarnings("ignore:.*far from float32")


def cosine(a, b):
    a, b = (np.asarray(x, np.float64).ravel() for x in (a, b))
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def pointwise(weights):
    text = "g (float[n, c, h, w] x) => (y) { [conv] y = Conv(x, k) }"
    return parse(text, initializers={"k": np.float32(weights)[:, :, None, None]})


def observed_range(model):
    """Through a convolution by 1, the values beyond the range come out as its ends."""
    (y,) = model.run([np.float32([-1e9, 1e9]).reshape(1, 1, 1, 2)])
    return y.ravel()


def test_a_convolution_follows_the_textbook_formulas(calibrate):
    weights, samples = (
        random(6, 4) * np.float32([[0.01], [1], [100], [1], [1], [0]]),
        random(9, 4, 5, 5) + 1,
    )
    model, _ = calibrate(pointwise(weights), samples, calibration_method="max")

    step = (samples.max() - samples.min()) / np.float32(255)
    zero = np.rint(-samples.min() / step)
    x = 2 * random(2, 4, 3, 7)
    rounded_x = (np.clip(np.rint(x / step) + zero, 0, 255) - zero) * step
    scales = np.maximum(abs(weights).max(axis=1, keepdims=True), 1e-9) / 127
    rounded_weights = np.rint(weights / scales) * scales
    bias = (weights - rounded_weights) @ samples.mean(axis=(0, 2, 3))
    expected = np.einsum("mc,nchw->nhwm", rounded_weights, rounded_x) + bias
    actual = model.run([x])[0].transpose(0, 2, 3, 1)
    assert_close(actual / scales[:, 0], np.float32(expected / scales[:, 0]), atol=1e-2)


@pytest.mark.parametrize("percentile", [99, 99.9, 100])
def test_percentiles_are_numpys(calibrate, percentile):
    # Each sample is wider than the last, so the histogram has to grow.
    samples = (random(6, 1, 100, 100) + 0.5) * np.float32(2 ** np.arange(6)).reshape(6, 1, 1, 1)
    model, _ = calibrate(pointwise([[1]]), samples, calibration_percentile=percentile)
    low, high = np.percentile(samples, [100 - percentile, percentile])
    np.testing.assert_allclose(observed_range(model), [low, high], atol=(high - low) / 255)


def test_kl_drops_an_outlier_and_keeps_an_even_spread(calibrate):
    bell = random(4, 1, 200, 200)
    bell[0, 0, 0, 0] = 100
    low, high = observed_range(calibrate(pointwise([[1]]), bell, calibration_method="kl")[0])
    assert -8 < low < -3 and 3 < high < 8
    even = np.random.default_rng(0).uniform(0, 5, bell.shape)
    ends = observed_range(calibrate(pointwise([[1]]), even, calibration_method="kl")[0])
    np.testing.assert_allclose(ends, [0, 5], atol=0.1)


@pytest.mark.parametrize("method", ["max", "percentile", "kl"])
@pytest.mark.parametrize("value", [0, 3, -1e-6, 1e30])
def test_a_single_value_among_zeros_survives(calibrate, method, value):
    samples = np.zeros((1, 1, 400, 400), np.float32)
    samples[0, 0, 1, 2] = value
    model, _ = calibrate(pointwise([[1]]), samples, calibration_method=method)
    np.testing.assert_allclose(model.run([samples])[0], samples, rtol=1e-3)


def network():
    weights = {
        "k1": random(8, 3, 3, 3) / 5,
        "k2": random(8, 1, 3, 3) / 3,
        "k3": random(8, 8, 1, 1) / 3,
        "k4": random(8, 16, 1, 1) / 4,
        "gain": 1 + abs(random(8)),
        "shift": random(8, seed=1),
        "six": np.float32(6),
        "zero": np.float32(0),
        "dense": random(8, 10),
    }
    text = """g (float[n, 3, h, w] x) => (y, features) {
        [stem] a = Conv<pads=[1, 1, 1, 1]>(x, k1)
        [norm] b = BatchNormalization(a, gain, shift, shift, gain)
        [relu] c = Relu(b)
        [pool] d = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(c)
        [depthwise] e = Conv<pads=[1, 1, 1, 1], group=8>(d, k2, shift)
        [relu6] f = Clip(e, zero, six)
        [project] g = Conv(f, k3)
        [skip] features = Add(g, d)
        [squeeze] m = GlobalAveragePool(features)
        [excite] s = Conv(m, k3)
        [gate] t = Sigmoid(s)
        [scale] u = Mul(features, t)
        [join] v = Concat<axis=1>(u, f)
        [head] p = Conv(v, k4)
        [mean] q = GlobalAveragePool(p)
        [flat] r = Flatten(q)
        [dense] y = MatMul(r, dense)
    }"""
    return parse(text, initializers=weights)


SAMPLES = random(12, 3, 12, 12)
CONVOLUTIONS = {"stem", "depthwise", "project", "excite", "head"}


def names(entries):
    return [entry["name"] for entry in entries]


@pytest.mark.parametrize("method", ["max", "percentile", "kl"])
def test_a_network_stays_close_on_other_data_and_sizes(calibrate, method):
    model, _ = calibrate(network(), SAMPLES, calibration_method=method)
    x = random(3, 3, 10, 16)
    for actual, expected in zip(model.run([x]), run_onnxruntime(network(), {"x": x}), strict=True):
        assert 0.999 < cosine(actual, expected) < 1 - 1e-7


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_the_report_tells_what_the_written_model_does(calibrate, precision):
    model, report = calibrate(network(), SAMPLES, precision=precision)
    assert (report["precision"], report["samples"]) == (precision, 12)
    assert names(report["outputs"]) == ["y", "features"]
    exact = run_onnxruntime(network(), {"x": SAMPLES})
    for entry, actual, expected in zip(report["outputs"], model.run([SAMPLES]), exact, strict=True):
        assert entry["cosine"] == pytest.approx(cosine(actual, expected), abs=1e-7)
        error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
        assert entry["relative_error"] == pytest.approx(error, abs=1e-5)
    errors = [node["relative_error"] for node in report["nodes"]]
    assert errors == sorted(errors, reverse=True)


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_the_floor_holds_for_matrix_products(calibrate, precision):
    """`cancel` takes the small difference of two large terms."""
    text = """g (float[n, 64] x) => (y) {
        [first] a = MatMul(x, k)
        b = Sin(a)
        c = Add(b, large)
        [cancel] d = MatMul(c, balanced)
        e = Relu(d)
        [last] y = MatMul(e, k)
    }"""
    k = random(64, 64) / 8
    weights = {"k": k, "balanced": k - k.mean(axis=0), "large": np.float32(200)}
    source, samples = parse(text, initializers=weights), random(32, 64)
    model, report = calibrate(source, samples, precision=precision, accuracy_floor=0.999)
    assert (report["pinned"], sorted(names(report["nodes"]))) == (["cancel"], ["first", "last"])
    (expected,) = run_onnxruntime(source, {"x": samples})
    assert 0.999 < cosine(model.run([samples])[0], expected) < 1 - 1e-7


def test_the_report_names_the_worst_file_and_counts_equal_labels(calibrate, data):
    text = "g (float[1, 4, 8, 8] x) => (y, label) { y = Conv(x, k) label = ArgMax<axis=1>(y) }"
    source = parse(text, initializers={"k": random(5, 4, 1, 1)})
    samples = {"a.npy": random(1, 4, 8, 8), "faint.npy": random(1, 4, 8, 8, seed=1) / 100}
    for name, sample in samples.items():
        np.save(data / name, sample)
    model, report = calibrate(source)
    assert report["outputs"][0]["worst_file"] == str(data / "faint.npy")
    same = [model.run([x])[1] == run_onnxruntime(source, {"x": x})[1] for x in samples.values()]
    assert report["outputs"][1]["cosine"] == pytest.approx(np.mean(same))
    assert np.mean(same) < 1


@pytest.mark.parametrize(
    ("text", "pinned"),
    [
        (b"project", {"project"}),
        (b"norm\n", {"stem"}),  # which the convolution has taken in
        (b'\xef\xbb\xbf# notes\r\n\r\n\t"head" \r\nstem\rexcite', {"head", "stem", "excite"}),
        (b"stem\r\nhead", {"stem", "head"}),
        (b"OpType::Conv", CONVOLUTIONS),
    ],
)
def test_pinned_nodes_lose_nothing(calibrate, tmp_path, text, pinned):
    (tmp_path / "keep").write_bytes(text)
    _, report = calibrate(network(), SAMPLES, keep_dtype=tmp_path / "keep")
    assert set(names(report["nodes"])) == CONVOLUTIONS - pinned | {"dense"}


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_with_every_product_pinned_the_model_is_float32(calibrate, tmp_path, precision):
    (tmp_path / "keep").write_text("OpType::Conv\ndense\n")
    model, report = calibrate(network(), SAMPLES, keep_dtype=tmp_path / "keep", precision=precision)
    assert_close(model.run([SAMPLES]), run_onnxruntime(network(), {"x": SAMPLES}))
    assert report["nodes"] == []


def test_a_pin_that_names_nothing_is_refused(tmp_path):
    (tmp_path / "keep").write_text("stem\nprojekt\n")
    with refused("keep:2", '"projekt"', 'did you mean "project"'):
        load(network(), precision="int8", keep_dtype=tmp_path / "keep")


def fragile_network():
    """`muted` loses the most, but reaches the output faintly. `fragile` harms it the most."""
    uneven = np.ones((4, 1, 1), np.float32)
    weights = {"k": random(4, 4, 1, 1), "faint": np.float32(1e-4)}
    for name, outlier in (("a", 30), ("b", 300)):
        uneven[0] = outlier
        weights |= {f"spread_{name}": uneven.copy(), f"k_{name}": weights["k"] / uneven}
    text = """g (float[n, 4, 6, 6] x) => (y) {
        [first] h = Conv(x, k)
        t = Sin(h)
        a = Mul(t, spread_a)
        [fragile] p = Conv(a, k_a)
        b = Mul(t, spread_b)
        [muted] q = Conv(b, k_b)
        r = Sin(q)
        s = Mul(r, faint)
        u = Sub(p, s)
        [last] y = Conv(u, k)
    }"""
    return parse(text, initializers=weights)


def test_the_floor_pins_only_the_node_that_harms_the_output(calibrate):
    samples = random(8, 4, 6, 6)
    (expected,) = run_onnxruntime(fragile_network(), {"x": samples})
    loose, report = calibrate(fragile_network(), samples, accuracy_floor=0.5)
    assert (names(report["nodes"])[:2], report["pinned"]) == (["muted", "fragile"], [])
    assert cosine(loose.run([samples])[0], expected) < 0.999

    held, report = calibrate(fragile_network(), samples, accuracy_floor=0.999)
    assert report["pinned"] == ["fragile"]
    assert set(names(report["nodes"])) == {"first", "muted", "last"}
    assert cosine(held.run([samples])[0], expected) >= 0.999


@pytest.mark.parametrize("layout", ["files", "rows", "fixed batch", "batch second"])
def test_a_loud_sample_does_not_hide_the_others_from_the_floor(calibrate, data, layout):
    batch = 6 if layout == "fixed batch" else "n"
    order = [1, 0, 2, 3] if layout == "batch second" else [0, 1, 2, 3]
    text = f"""g (float[{batch}, 4, 3, 3] x) => (y) {{
        [conv] c = Conv(x, k)  y = Transpose<perm={order}>(c) }}"""
    source = parse(text, initializers={"k": random(5, 4, 1, 1)})
    samples = random(6, 4, 3, 3) * np.float32([1, 1, 1000, 1, 1, 1]).reshape(6, 1, 1, 1)
    for i, part in enumerate(np.split(samples, 6 if layout == "files" else 1)):
        np.save(data / f"{i}.npy", part)
    with pytest.warns(openatc.ModelWarning, match='"y" is far from float32'):
        (loose,) = calibrate(source)[1]["outputs"]
    assert loose["cosine"] > 0.999 and loose["worst_cosine"] < 0.9

    with pytest.warns(openatc.ModelWarning, match="every node in float"):
        model, report = calibrate(source, accuracy_floor=0.99)
    assert report["pinned"] == ["conv"]
    assert_close(model.run([samples]), run_onnxruntime(source, {"x": samples}))


def test_a_floor_that_takes_every_node_is_warned_of(calibrate):
    with pytest.warns(openatc.ModelWarning, match="every node in float"):
        model, _ = calibrate(network(), SAMPLES, accuracy_floor=1 - 1e-9)
    assert_close(model.run([SAMPLES]), run_onnxruntime(network(), {"x": SAMPLES}))


def test_a_floor_out_of_reach_fails_and_writes_no_model(calibrate, tmp_path):
    text = "g (float[n, 3, 12, 12] x) => (y) { c = Conv(x, k) y = RandomNormalLike(c) }"
    source = parse(text, initializers={"k": random(2, 3, 1, 1)})
    with refused("--accuracy_floor", 'output "y" reaches only'):
        calibrate(source, SAMPLES, accuracy_floor=0.9)
    assert not (tmp_path / "model.om").exists()


def test_a_poor_result_is_warned_of(calibrate):
    samples = random(8, 2, 6, 6) * np.float32([1, 1000]).reshape(2, 1, 1)
    with pytest.warns(openatc.ModelWarning, match='"y" is far from float32'):
        calibrate(pointwise([[1, 0]]), samples)
    with warnings.catch_warnings(action="error"):
        calibrate(pointwise([[0, 1]]), samples)


def test_convolutions_in_branches_are_calibrated_where_they_run(calibrate, data):
    text = """g (float[1, 3, 12, 12] x, bool c) => (y) {
        y = If(c) <then_branch = t () => (a) { [taken] a = Conv(x, k) },
                   else_branch = e () => (b) { n = Neg(x) [untaken] b = Conv(n, k) }>
    }"""
    source = parse(text, initializers={"k": random(4, 3, 3, 3)})
    np.savez(data / "a.npz", x=SAMPLES, c=True)
    model, report = calibrate(source)
    assert names(report["nodes"]) == ["taken"]
    feeds = {"x": 50 * SAMPLES[:1], "c": np.array(False)}
    assert_close(model.run(feeds), run_onnxruntime(source, feeds), atol=1e-3)


def test_values_that_overflow_inside_the_model_name_the_file(calibrate):
    text = "g (float[n, 3, 12, 12] x) => (y) { e = Exp(x) [conv] y = Conv(e, k) }"
    with refused("samples.npy", 'node "conv"', "not finite"):
        calibrate(parse(text, initializers={"k": random(2, 3, 1, 1)}), 100 * SAMPLES)


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ({"calibration_method": "entropy"}, "max, percentile or kl"),
        ({"calibration_percentile": 0.9999}, "99.99"),
        ({"calibration_percentile": 99, "calibration_method": "kl"}, "has no percentile"),
        ({"calibration_resize": "224x"}, "stretch, crop"),
        ({"calibration_color": "yuv"}, "rgb or bgr"),
        ({"calibration_scale": "1/0"}, "not a number"),
        ({"accuracy_floor": 99}, "between 0 and 1"),
        ({"accuracy_floor": "nan"}, "between 0 and 1"),
        ({"accuracy_floor": 0.99}, "--calibration_data"),
        ({"precision_mode": "allow_fp32_to_bf16"}, "another precision"),
    ],
)
def test_bad_flags_are_refused(flags, phrase):
    with refused(phrase):
        load(network(), precision="int8", **flags)


@pytest.fixture
def atc(tmp_path, data):
    onnx.save(network(), tmp_path / "net.onnx")
    np.save(data / "samples.npy", SAMPLES)

    def call(line, stderr=subprocess.PIPE):
        command = ["atc", "--model=net.onnx", *line.split()]
        return subprocess.run(command, cwd=tmp_path, stderr=stderr, text=True, check=True).stderr

    return call


def test_the_command_prints_the_report_and_repeats_itself(atc, tmp_path):
    text = atc("--output=a --precision=int8 --calibration_data=data")
    assert "int8 against float32, on 12 samples" in text and '"features"' in text
    assert "nodes that lose most" in text and "\r" not in text
    atc(
        "--output=b --precision=int8 --calibration_data=data --save_original_model "
        "--accuracy_floor=0.5"
    )
    assert (tmp_path / "a.om").read_bytes() == (tmp_path / "b.om").read_bytes()
    original = openatc.Model(tmp_path / "b_original.om")
    assert_close(original.run([SAMPLES]), run_onnxruntime(network(), {"x": SAMPLES}))


def test_a_terminal_gets_a_progress_bar(atc):
    ours, theirs = pty.openpty()
    atc("--output=a --precision=int8 --calibration_data=data", stderr=theirs)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert f"\rCalibrating [{'#' * 25}]" in shown


def test_flags_without_effect_are_pointed_out(atc):
    assert "convolutions stay in float" in atc("--output=a --precision=int8")
    assert "not used in float32" in atc("--output=a --calibration_data=data")


@pytest.mark.parametrize(
    "flag",
    [
        "--precision_mode=allow_fp32_to_bf16",
        "--precision_mode=allow_mix_precision_bf16",
        "--precision_mode_v2=mixed_bfloat16",
    ],
)
def test_atcs_bf16_modes(atc, flag):
    assert "bf16 against float32" in atc(f"--output=a --calibration_data=data {flag}")
