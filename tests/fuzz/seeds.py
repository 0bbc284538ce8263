"""The fuzzer's first inputs and its dictionaries, made from the material of the other tests."""

import hashlib
import io
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx

import openatc
from scripts.sources import ROOT

WORK = ROOT / "build/fuzz"
MAX_BYTES = 8192
RECORDED_TESTS = ["tests/opp", "tests/parser", "tests/atc"]
# Where each target's keywords are written.
KEYWORD_SOURCES = {
    "onnx": ["parser/onnx/ops/*.cc"],
    "om": ["opp/**/*.cc"],
    "caffe": ["parser/caffe/**/*.cc"],
    "text": ["graph/*.cc", "opp/**/*.cc"],
    "tensor": ["io/npy.cc"],
    "flags": ["atc/options/flags.cc", "atc/ports/port_types.cc"],
    "aipp": ["atc/ports/aipp/config.proto"],
    "yaml": ["atc/options/config/*.cc", "atc/options/flags.cc"],
    "singleop": ["atc/cann/single_op_json.cc"],
    "spec": ["compat/itex/op_spec.cc"],
}
TARGETS = list(KEYWORD_SOURCES)


def corpus(target):
    folder = WORK / target / "corpus"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def keep(target, data):
    if 0 < len(data) <= MAX_BYTES:
        (corpus(target) / hashlib.sha1(data).hexdigest()).write_bytes(data)


def onnx_suite():
    """Each case as it is, and with its integer inputs as constants, where shape rules see them."""
    from tests.support.onnx_cases import fed_inputs, node_cases, simple_cases

    for name, case in (node_cases() | simple_cases()).items():
        if "_expanded" in name:
            continue
        keep("onnx", case.file)
        model = case.model()
        for i, (info, value) in enumerate(zip(fed_inputs(model.graph), case.inputs, strict=True)):
            if info.type.HasField("tensor_type") and value.nbytes < 200:
                tensor = onnx.numpy_helper.from_array(value, info.name)
                keep("tensor", tensor.SerializeToString())
                if i > 0:
                    model.graph.initializer.append(tensor)
        keep("onnx", model.SerializeToString())


def random_graphs():
    from tests.random_graphs.generate import generate

    for seed in range(300):
        keep("onnx", generate(seed).model.SerializeToString())


def pass_cases():
    for file in (ROOT / "tests/passes/cases").iterdir():
        for case in file.read_text().split("// CASE:")[1:]:
            keep("text", re.sub(r"//.*\n", "", f"//{case}").encode())


def offline_models():
    variants = [{}, {"precision": "bf16"}, {}, {"precision": "int8"}, {"optimize": False}]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for i, file in enumerate(sorted(corpus("onnx").iterdir())):
            try:
                path = openatc.compile(file.read_bytes(), f"{folder}/m", **variants[i % 5])
            except openatc.Error:
                continue
            keep("om", Path(path).read_bytes())
            if i % 6 == 0:
                keep("text", subprocess.check_output(["omtool", "info", "--graph", path]))


def arrays():
    for dtype in ["?", "i1", ">i2", "<u8", "f2", ">f4", "c8", ">c16", "<U3", ">U1", "S2", "V2"]:
        for shape, order in [((), "C"), ((0, 2), "F"), ((2, 1, 3), "C"), ((2, 3), "F")]:
            for save in (np.save, np.savez, np.savez_compressed):
                file = io.BytesIO()
                save(file, np.ones(shape, dtype, order))
                keep("tensor", file.getvalue())


def specs():
    from tests.compat.itex.test_itex_spec_strings import GOOD

    for spec in GOOD:
        keep("spec", f"{spec}\n<x: float\n>y: half".encode())
    keep("spec", b"T: type\nN: int\nL: list(type)\n<x: N * T\n<w: T\n>y: L")
    keep("spec", b"=x0.0 2 * 1 +,x0.1 2 /,?,x0.2 1 -\n=*")


def dictionaries():
    for target, patterns in KEYWORD_SOURCES.items():
        words = set()
        for file in (file for pattern in patterns for file in ROOT.glob(pattern)):
            form = r"\b(\w+) = \d" if file.suffix == ".proto" else r'"([\w<>@:.\[\]]{2,40})"'
            words.update(re.findall(form, file.read_text(), re.ASCII))
        text = "".join(f'"{word}"\n' for word in sorted(words))
        corpus(target).with_name("dictionary").write_text(text)


def make_seeds():
    # A test that expects the compiler's answer fails here, which does not matter.
    recording = ["-m", "pytest", "-p", "tests.fuzz.recorder", "-k", "not minilm", *RECORDED_TESTS]
    subprocess.run([sys.executable, *recording], cwd=ROOT, stdout=subprocess.DEVNULL)
    for step in (onnx_suite, random_graphs, pass_cases, offline_models, arrays, specs):
        step()
    dictionaries()
