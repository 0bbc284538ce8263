"""Photographs and sentences, for calibration and for judging accuracy."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image

from bench.tensors import Array, Tensors

# Files that come with scikit-image. No photograph is in both lists.
CALIBRATION_PHOTOGRAPHS = ["astronaut.png", "rocket.jpg", "ihc.png", "grass.png", "coins.png"]
HELD_OUT_PHOTOGRAPHS = [
    "chelsea.png",
    "coffee.png",
    "motorcycle_left.png",
    "camera.png",
    "hubble_deep_field.jpg",
    "retina.jpg",
    "brick.png",
    "gravel.png",
]
CALIBRATION_CROPS = 40
SIDE = 224
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def crops(photographs: list[str], count: int) -> Iterator[Array]:
    """Random squares of each photograph in turn, as an ImageNet classifier takes them."""
    folder = Path(import_module("skimage").data_dir)
    images = [Image.open(folder / name).convert("RGB") for name in photographs]
    random = np.random.default_rng(0)
    for index in range(count):
        image = images[index % len(images)]
        side = int(min(image.size) * random.uniform(0.4, 1))
        left, top = (int(random.integers(size - side + 1)) for size in image.size)
        box = (left, top, left + side, top + side)
        pixels = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box), np.float32)
        normalised = (pixels / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
        yield np.ascontiguousarray(normalised.transpose(2, 0, 1)[None], np.float32)


def calibration_images() -> Iterator[Tensors]:
    return ({"image": crop} for crop in crops(CALIBRATION_PHOTOGRAPHS, CALIBRATION_CROPS))


def held_out_images(count: int) -> Iterator[Tensors]:
    return ({"image": crop} for crop in crops(HELD_OUT_PHOTOGRAPHS, count))


def sentences() -> Iterator[Tensors]:
    """Each as a batch of one, in MiniLM's tokens."""
    file = hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json")
    tokenizer = import_module("tokenizers").Tokenizer.from_file(file)
    tokenizer.padding = None
    encode = tokenizer.compile().encode
    for sentence in Path(__file__).with_name("sentences.txt").read_text().splitlines():
        ids = np.array([encode(sentence).ids], np.int64)
        yield {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
