"""The networks that are published as ONNX or built here.

Each function writes the model to the given path and returns sample inputs.
"""

import json
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from bench.export.environment import run_tool
from bench.tensors import Tensors, token_batch, voiced_sound

SILERO_PACKAGE = "silero-vad==6.3"
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# "The quick brown fox jumps over the lazy dog", as the voice's phonemiser writes it.
PIPER_PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."


def minilm(path: Path) -> Tensors:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
    return token_batch([128])


def piper(path: Path) -> Tensors:
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", PIPER_VOICE), path)
    config = Path(hf_hub_download("rhasspy/piper-voices", f"{PIPER_VOICE}.json"))
    id_map = json.loads(config.read_bytes())["phoneme_id_map"]
    symbols = "_".join(f"^{PIPER_PHONEMES}$")
    ids = [number for symbol in symbols for number in id_map[symbol]]
    return {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        # Noise, length and duration noise. Without noise the voice is deterministic.
        "scales": np.array([0, 1, 0], np.float32),
    }


def silero_vad(path: Path) -> Tensors:
    # The package depends on torch, so it is unpacked and not installed.
    with tempfile.TemporaryDirectory() as folder:
        run_tool(sys.executable, "-m", "pip", "download", "--no-deps", "-d", folder, SILERO_PACKAGE)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            path.write_bytes(wheel.read("silero_vad/data/silero_vad.onnx"))
    return {
        "input": voiced_sound(64 + 512)[None],  # One chunk, after the end of the one before.
        "state": np.zeros((2, 1, 128), np.float32),
        "sr": np.array(16000, np.int64),
    }


def random_forest(path: Path) -> Tensors:
    # These take seconds to import.
    from skl2onnx import to_onnx
    from sklearn.datasets import load_digits
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    digits, labels = load_digits(return_X_y=True)
    digits = digits.astype(np.float32)
    held_out = 256
    forest = RandomForestClassifier(n_estimators=100, random_state=0)
    pipeline = make_pipeline(StandardScaler(), forest).fit(digits[held_out:], labels[held_out:])
    onnx.save(to_onnx(pipeline, digits[:1], options={"zipmap": False}), path)
    return {"X": digits[:held_out]}


def three_nodes(path: Path) -> Tensors:
    """So little arithmetic that only the cost of a call counts."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        three_nodes (float[1, 8] x) => (float[1, 8] y) {
          product = MatMul(x, weights)
          sum = Add(product, bias)
          y = Relu(sum)
        }""")
    random = np.random.default_rng(0)
    for name, shape in (("weights", (8, 8)), ("bias", (8,))):
        values = random.standard_normal(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(model, path)
    return {"x": random.standard_normal((1, 8), np.float32)}
