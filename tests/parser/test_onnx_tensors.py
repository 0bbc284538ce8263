"""Every way in which a model stores a tensor."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from error_helpers import refused
from onnx_helpers import assert_close, check, load, parse

NUMBER_TYPES = sorted(set(TensorProto.DataType.values()) - {0, TensorProto.STRING})
WEIGHTS = np.arange(6, dtype=np.float32).reshape(2, 3)


def returning(tensor):
    model = parse("g () => (w) {}")
    model.graph.initializer.append(tensor)
    return model


@pytest.mark.parametrize("count", [0, 1, 7])
@pytest.mark.parametrize("data_type", NUMBER_TYPES, ids=TensorProto.DataType.Name)
def test_raw_and_typed_fields(data_type, count):
    dtype = helper.tensor_dtype_to_np_dtype(data_type)
    is_unsigned = dtype.name.startswith("uint") or "e8m0" in dtype.name
    values = np.array([1, 2, 1, 1, 2, 2, 1] if is_unsigned else [1, -2, 0, -1, 1, -2, -1])[:count]
    values = (values * (1 + 2j) if dtype.kind == "c" else values).astype(dtype)
    typed = helper.make_tensor("w", data_type, [count], values)
    assert not typed.raw_data
    for tensor in [typed, numpy_helper.from_array(values, "w")]:
        check(returning(tensor), [], [values], rtol=0, atol=0)


def test_strings():
    words = np.array([["", "grüß"], ["a\0b", "x" * 100]], object)
    check(returning(numpy_helper.from_array(words, "w")), [], [words])


def test_any_nonzero_byte_is_true():
    tensor = TensorProto(name="w", data_type=TensorProto.BOOL, dims=[3], raw_data=b"\0\xff\2")
    assert load(returning(tensor)).run()[0].view(np.uint8).tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("fields", "phrase"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "needs 12 bytes of data, but has 8"),
        ({"dims": [1], "float_data": [1, 2]}, "needs 4 bytes of data, but has 8"),
        ({"dims": [1], "int64_data": [1]}, "but has 0"),
        ({"dims": [-1]}, "-1"),
        ({"dims": [2], "data_type": TensorProto.STRING}, "has 0 strings"),
    ],
)
def test_data_must_fill_the_dims(fields, phrase):
    with refused('initializer "w"', phrase):
        load(returning(TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT, **fields})))


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ("value = int8[2] {-1, 2}", np.int8([-1, 2])),
        ("value_int = 9007199254740993", np.int64(9007199254740993)),
        ("value_ints = [3, -4]", np.int64([3, -4])),
        ("value_float = 0.5", np.float32(0.5)),
        ("value_floats = [0.5]", np.float32([0.5])),
        ('value_string = "a"', np.array("a", object)),
        ('value_strings = ["a", "bc"]', np.array(["a", "bc"], object)),
    ],
)
def test_constant_forms(attribute, expected):
    check(parse(f"g () => (y) {{ y = Constant <{attribute}> () }}"), [], [expected])


def sparse(indices):
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_weights_and_constants(indices):
    model = parse("g () => (w, k) {}")
    model.graph.sparse_initializer.append(sparse(indices))
    model.graph.node.append(helper.make_node("Constant", [], ["k"], sparse_value=sparse(indices)))
    check(model, [], [np.float32([[0, 5, 0], [0, 0, 7]])] * 2)


@pytest.mark.parametrize("indices", [[1, 6], [-1, 0], [[0, 3], [1, 0]], [1], [[0], [1]]])
def test_bad_sparse_indices(indices):
    model = parse("g () => (w) {}")
    model.graph.sparse_initializer.append(sparse(indices))
    with refused("sparse ind"):
        load(model)


def save_external(path, **entries):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=WEIGHTS.shape)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(returning(tensor).SerializeToString())
    return path


@pytest.mark.parametrize("offset", [0, 3, 4096])
def test_external_data_at_any_offset(tmp_path, offset):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w.bin").write_bytes(bytes(offset) + WEIGHTS.tobytes() + b"rest")
    check(save_external(tmp_path / "m.onnx", location="data/w.bin", offset=offset), [], [WEIGHTS])


def test_external_data_as_onnx_saves_it(tmp_path):
    model = parse(
        "g (float[2, 3] x) => (y) {"
        "  k = Constant <value = float {2}> () s = Add(x, w) y = Mul(s, k) }",
        initializers={"w": WEIGHTS},
    )
    model.graph.node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(np.float32(2), "k"))
    path = tmp_path / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, size_threshold=0, convert_attribute=True)
    check(path, [WEIGHTS], [4 * WEIGHTS])


def test_external_data_past_four_gigabytes(tmp_path):
    with open(tmp_path / "w.bin", "wb") as holes:
        holes.seek(5 << 30)
        holes.write(WEIGHTS.tobytes())
    check(save_external(tmp_path / "m.onnx", location="w.bin", offset=5 << 30), [], [WEIGHTS])


def test_a_download_cache_links_model_and_data_to_blobs(tmp_path):
    blob = save_external(tmp_path / "blobs/1a", location="model.data")
    (tmp_path / "blobs/2b").write_bytes(WEIGHTS.tobytes())
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    (snapshot / "model.onnx").symlink_to(blob)
    (snapshot / "model.data").symlink_to("../blobs/2b")
    check(snapshot / "model.onnx", [], [WEIGHTS])


def test_data_lies_beside_the_target_of_a_linked_model(tmp_path):
    (tmp_path / "link.onnx").symlink_to(save_external(tmp_path / "real/m.onnx", location="w.bin"))
    (tmp_path / "real/w.bin").write_bytes(WEIGHTS.tobytes())
    assert_close(load(tmp_path / "link.onnx").run(), [WEIGHTS])


def test_external_data_stays_under_the_folder_of_the_model(tmp_path):
    outside = tmp_path / "model-other.bin"
    outside.write_bytes(WEIGHTS.tobytes())
    path = tmp_path / "model/m.onnx"
    for location in [outside, "../model-other.bin", ""]:
        with refused("must be relative"):
            load(save_external(path, location=location))
    (tmp_path / "model/link").symlink_to(outside)
    with refused("leaves the model's folder"):
        load(save_external(path, location="link"))


@pytest.mark.parametrize(
    ("entries", "phrase"),
    [
        ({"offset": 1}, "has only 24"),
        ({"offset": 2**64 - 1}, "has only 24"),
        ({"offset": -4}, "not a count of bytes"),
        ({"length": 20}, "need 24"),
    ],
)
def test_external_ranges_are_checked(tmp_path, entries, phrase):
    (tmp_path / "w.bin").write_bytes(WEIGHTS.tobytes())
    with refused('m.onnx: initializer "w"', phrase):
        load(save_external(tmp_path / "m.onnx", location="w.bin", **entries))


def test_missing_external_data(tmp_path):
    path = save_external(tmp_path / "m.onnx", location="w.bin")
    with refused('w.bin" is missing', code="NOT_FOUND"):
        load(path)
    with refused("a model in memory"):
        load(path.read_bytes())


def test_a_model_that_is_cut_short(tmp_path):
    whole = returning(numpy_helper.from_array(WEIGHTS, "w")).SerializeToString()
    (tmp_path / "net.onnx").write_bytes(whole[:30])
    with refused("net.onnx", "cut short"):
        load(tmp_path / "net.onnx")
