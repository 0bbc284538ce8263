"""Text as people save it, and the files that they take for others."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import re
import struct
import tarfile
import zipfile

import numpy as np

WAYS_TO_SAVE = {
    "plain": str.encode,
    "mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: ("\ufeff" + text).replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "no-final-newline": lambda text: text.rstrip().encode(),
    "trailing-spaces": lambda text: text.replace("\n", " \t\n").encode(),
    "blank-lines": lambda text: ("\n" + text).replace("\n", "\n\n").encode(),
    "indented": lambda text: re.sub("(?m)^", "  ", text).encode(),
    "from-a-web-page": lambda text: ("\u200b" + text.replace(" ", "\xa0")).encode(),
}

_FILLER = np.random.default_rng(0).bytes(256)


def _zipped(name, content=_FILLER):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def _tarred():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("net.onnx"))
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
    "a PyTorch checkpoint,": pickle.dumps(0x1950A86A20F9469CFC6C, 2) + _FILLER,
    "an offline model of CANN": b"IMOD" + struct.pack("<II", 256, 0x10000000) + _FILLER,
    "a safetensors file": _safetensors(),
    "a GGUF file": b"GGUF\3\0\0\0" + _FILLER,
    "a TensorFlow Lite model": b"\x1c\0\0\0TFL3" + _FILLER,
    "an HDF5 file": b"\x89HDF\r\n\x1a\n" + _FILLER,
    "a Keras model": _zipped("metadata.json", b'{"keras_version": "3.0.0"}' + _FILLER),
    "a zip archive": _zipped("net.onnx"),
    "a tar archive": _tarred(),
    "a bzip2 archive": bz2.compress(_FILLER),
    "an xz archive": lzma.compress(_FILLER),
    "a PNG image": b"\x89PNG\r\n\x1a\n" + _FILLER,
}

# Their first bytes are too few to tell them from bare numbers.
LESS_CERTAIN_FILES = {
    "a Python pickle": pickle.dumps({"weight": 1}, 4),
    "a gzip archive": gzip.compress(_FILLER, mtime=0),
}
