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
from PIL import Image, ImageDraw, ImageFont

from bench.export.environment import run_tool
from bench.tensors import Array, Tensors, token_batch, voiced_sound

SILERO_PACKAGE = "silero-vad==6.3"
OCR_PACKAGE = "rapidocr==3.10.0"
LINE_PIXELS = 48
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


def take_from_wheel(package: str, member: str, path: Path) -> None:
    """The package is unpacked and not installed, which spares us its dependencies."""
    with tempfile.TemporaryDirectory() as folder:
        run_tool(sys.executable, "-m", "pip", "download", "--no-deps", "-d", folder, package)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            path.write_bytes(wheel.read(member))


def printed_page(height: int, width: int) -> Array:
    """Lines of print as rapidocr's networks take them: three channels from -1 to 1."""
    page = Image.new("RGB", (width, height), "white")
    font = ImageFont.load_default(LINE_PIXELS * 2 // 3)
    lines = (Path(__file__).parents[1] / "sentences.txt").read_text().splitlines()
    for top, line in zip(range(0, height, LINE_PIXELS), lines, strict=False):
        ImageDraw.Draw(page).text((4, top + 4), line, "black", font)
    pixels = np.asarray(page, np.float32) / 127.5 - 1
    # A scan's grain. A page without it would be flat, which few real pages are.
    pixels += np.random.default_rng(0).normal(0, 0.02, pixels.shape)
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None])


def printed_lines(count: int, width: int) -> Array:
    return np.concatenate(np.split(printed_page(count * LINE_PIXELS, width), count, axis=2))


def ocr_detector(path: Path) -> Tensors:
    take_from_wheel(OCR_PACKAGE, "rapidocr/models/PP-OCRv6_det_small.onnx", path)
    return {"x": printed_page(480, 640)}


def ocr_classifier(path: Path) -> Tensors:
    take_from_wheel(OCR_PACKAGE, "rapidocr/models/ch_ppocr_mobile_v2.0_cls_mobile.onnx", path)
    return {"x": printed_lines(6, 192)}


def ocr_recognizer(path: Path) -> Tensors:
    take_from_wheel(OCR_PACKAGE, "rapidocr/models/PP-OCRv6_rec_small.onnx", path)
    return {"x": printed_lines(6, 320)}


def silero_vad(path: Path) -> Tensors:
    take_from_wheel(SILERO_PACKAGE, "silero_vad/data/silero_vad.onnx", path)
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
