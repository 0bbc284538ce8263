"""Saves the inputs and every tensor of a run in ONNX Runtime, as a reference for `omtool diff`.

    python -m openatc.dump net.onnx x.npy --output=reference
    omtool diff net.om reference

It needs the packages onnx and onnxruntime.
"""

import argparse
import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from openatc import Error, _core

__all__ = ["dump"]

# Those that ONNX Runtime can hand to NumPy.
READABLE = re.compile(r"(seq\()?tensor\((float|float16|double|bool|string|u?int(8|16|32|64))\)+")


def dump(
    model: Any,
    inputs: Mapping[str, Any],
    folder: str | os.PathLike[str],
    libraries: Iterable[str] = (),
) -> int:
    """Runs `model`, a path or an onnx.ModelProto, and gives the number of tensors saved.

    `libraries` hold ONNX Runtime's custom operators.
    """
    sources = [model] if isinstance(model, str | os.PathLike) else []
    return save_run(_open(model, libraries), inputs, Path(folder), sources)


def _open(model: Any, libraries: Iterable[str]) -> Any:
    """A session that gives every node's results as outputs, and rewrites nothing."""
    import onnx
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4  # its errors arrive as exceptions
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    for library in libraries:
        options.register_custom_ops_library(library)
    if isinstance(model, onnx.ModelProto):
        model = onnx.ModelProto.FromString(model.SerializeToString())
    else:
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path",
            str(Path(model).absolute().parent),
        )
        model = onnx.load(model, load_external_data=False)
    known = {"", *(output.name for output in model.graph.output)}
    names = [name for node in model.graph.node for name in node.output if name not in known]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def _tensors(values: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    for name, value in values:
        if isinstance(value, list):
            yield f"{name}[length]", np.int64(len(value))
            yield from ((f"{name}[{i}]", item) for i, item in enumerate(value))
        elif value is not None:
            yield name, value


def _files(groups: Mapping[str, Iterable[tuple[str, Any]]]) -> Iterator[tuple[bytes, bytes]]:
    """The name and content of each file, with the index last."""
    index: dict[str, list[dict[str, str]]] = {group: [] for group in groups}
    for group, tensors in groups.items():
        prefix = "input_" if group == "inputs" else ""
        for number, (name, value) in enumerate(tensors):
            file = f"{prefix}{number:04}_{re.sub('[^0-9A-Za-z]', '_', name[-80:])}.npy"
            array, content = np.asarray(value), io.BytesIO()
            np.save(content, array.astype(str) if array.dtype == object else array)
            index[group].append({"name": name, "file": file})
            yield file.encode(), content.getvalue()
    yield b"index.json", f"{json.dumps(index, indent=1)}\n".encode()


def in_native_order(value: Any) -> Any:
    """ONNX Runtime takes the bytes of a big-endian array as they are."""
    if isinstance(value, list):
        return [in_native_order(item) for item in value]
    if isinstance(value, np.ndarray) and not value.dtype.isnative:
        return value.astype(value.dtype.newbyteorder("="))
    return value


def save_run(session: Any, inputs: Mapping[str, Any], folder: Path, sources: Iterable[Any]) -> int:
    names = [output.name for output in session.get_outputs() if READABLE.fullmatch(output.type)]
    feeds = {name: in_native_order(value) for name, value in inputs.items()}
    results = session.run(names, feeds) if names else []
    tensors = list(_tensors(zip(names, results, strict=True)))
    files = _files({"inputs": _tensors(inputs.items()), "tensors": tensors})
    _core.write_dump(os.fsencode(folder), [os.fsencode(path) for path in sources], files)
    return len(tensors)


def _read_value(path: str, onnx_type: str) -> Any:
    import onnx

    if path.endswith(".npy"):
        return np.load(path)
    if not path.endswith(".pb"):
        raise ValueError(f"{path} is no .npy, .npz or .pb file")
    content = Path(path).read_bytes()
    if onnx_type.startswith("seq("):
        return onnx.numpy_helper.to_list(onnx.SequenceProto.FromString(content))
    return onnx.numpy_helper.to_array(onnx.TensorProto.FromString(content))


def read_values(
    arguments: Sequence[str], types: Mapping[str, str], role: str = "input"
) -> tuple[dict[str, Any], list[str]]:
    """The values by name, and the files that they came from."""
    inputs: dict[str, Any] = {}
    paths = []
    unnamed = []
    for argument in arguments:
        name = max((n for n in types if argument.startswith(f"{n}=")), key=len, default=None)
        path = argument if name is None else argument[len(name) + 1 :]
        paths.append(path)
        if path.endswith(".npz"):
            inputs.update(np.load(path))
        elif name is None:
            unnamed.append(path)
        else:
            inputs[name] = _read_value(path, types[name])
    missing = [name for name in types if name not in inputs]
    if len(unnamed) != len(missing):
        raise ValueError(f"give one file for each {role}, in order or by name: {', '.join(types)}")
    for name, path in zip(missing, unnamed, strict=True):
        inputs[name] = _read_value(path, types[name])
    return inputs, paths


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m openatc.dump",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("model", metavar="MODEL.onnx")
    parser.add_argument(
        "inputs", metavar="[NAME=]FILE", nargs="*", help=".npy or .pb, or one .npz with them all"
    )
    parser.add_argument("--output", metavar="DIR", required=True, help="created if missing")
    parser.add_argument(
        "--library", action="append", default=[], help="custom operators for ONNX Runtime"
    )
    arguments = parser.parse_intermixed_args()
    try:
        session = _open(arguments.model, arguments.library)
        types = {port.name: port.type for port in session.get_inputs()}
        inputs, paths = read_values(arguments.inputs, types)
        count = save_run(session, inputs, Path(arguments.output), [arguments.model, *paths])
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}\n  fix:   pip install onnx onnxruntime")
    except Error as error:
        sys.exit(str(error))
    except Exception as error:  # ONNX Runtime's have no base class of their own
        sys.exit(f"error: {arguments.model}\n  cause: {error}")
    print(f"{count} tensors -> {arguments.output}")


if __name__ == "__main__":
    main()
