"""Text as people save it, and the files that they take for others."""

import io
import json
import re
import struct
import zipfile

import numpy as np

WAYS_TO_SAVE = {
    "plain": str.encode,
    "mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no-final-newline": lambda text: text.rstrip().encode(),
    "trailing-spaces": lambda text: text.replace("\n", " \t\n").encode(),
    "blank-lines": lambda text: ("\n" + text).replace("\n", "\n\n").encode(),
    "indented": lambda text: re.sub("(?m)^", "  ", text).encode(),
}

_FILLER = np.random.default_rng(0).bytes(256)


def _zipped(name, content=_FILLER):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def _safetensors():
    header = json.dumps({"w": {"dtype": "F32", "shape": [64], "data_offsets": [0, 256]}}).encode()
    return struct.pack("<Q", len(header)) + header + _FILLER


# What a failed download leaves. The pointer has 128 bytes, as 32 floats have.
PLACEHOLDERS = {
    "a Git LFS pointer": (
        b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 128\n"
    ),
    "an HTML page": "\ufeff\n<!DOCTYPE html>\n<html><title>Café</title>".encode().ljust(256),
}

# By the words that name each.
OTHER_FILES = {
    **PLACEHOLDERS,
    "a PyTorch checkpoint": _zipped("net/data.pkl"),
    "an offline model of CANN": b"IMOD" + struct.pack("<II", 256, 0x10000000) + _FILLER,
    "a safetensors file": _safetensors(),
    "a zip archive": _zipped("net.onnx"),
    "a PNG image": b"\x89PNG\r\n\x1a\n" + _FILLER,
}
