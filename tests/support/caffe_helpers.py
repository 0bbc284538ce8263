"""Small Caffe networks for tests: write one, and run it here or with OpenCV."""

import numpy as np

import openatc
from bench.caffe.files import caffemodel
from onnx_helpers import assert_close


def layer(kind, text="", bottoms="x", tops="y", name=None):
    """One line. It has the name of its first top, and `text` for its further fields."""
    blobs = [f'bottom: "{b}"' for b in bottoms.split()] + [f'top: "{t}"' for t in tops.split()]
    name = name or tops.split()[0]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(blobs)} {text} }}\n'


def inputs(**shapes):
    """One line for each."""
    return "".join(
        layer("Input", f"input_param {{ shape {{ dim: {list(shape)} }} }}", "", name)
        for name, shape in shapes.items()
    )


def write(folder, text, weights=None, old=False):
    """Returns the flags that name the files."""
    (folder / "net.prototxt").write_text(text)
    if not weights:
        return {"model": folder / "net.prototxt"}
    (folder / "net.caffemodel").write_bytes(caffemodel(weights, old))
    return {"model": folder / "net.prototxt", "weight": folder / "net.caffemodel"}


def load(folder, text, weights=None, old=False, **flags):
    files = write(folder, text, weights, old)
    return openatc.Model(openatc.compile(output=folder / "net", **files, **flags), threads=1)


def run_opencv(folder, feeds, outputs=None):
    """Runs the files that `write` has made."""
    import cv2

    cv2.setNumThreads(1)
    weights = folder / "net.caffemodel"
    net = cv2.dnn.readNetFromCaffe(
        str(folder / "net.prototxt"), str(weights) if weights.exists() else ""
    )
    for name, value in feeds.items():
        net.setInput(np.ascontiguousarray(value), name)
    return list(net.forward(outputs)) if outputs else [net.forward()]


def check_layer(folder, kind, text, feeds, blobs=(), expected=None, tops="y"):
    """With the dims fixed, and with all but the channels free. The default judge is OpenCV."""
    named = {f"x{i}": value for i, value in enumerate(feeds)}
    shapes = {name: value.shape for name, value in named.items()}
    net = inputs(**shapes) + layer(kind, text, " ".join(named), tops, name="y")
    free = {name: [n if i == 1 else -1 for i, n in enumerate(s)] for name, s in shapes.items()}
    for flags in ({}, {"input_shape": free}):
        result = load(folder, net, {"y": blobs}, **flags).run(named)
        wanted = run_opencv(folder, named) if expected is None else expected
        assert_close(result, [np.asarray(value, np.float32) for value in wanted])
