"""Small Caffe networks for tests: write one, and run it here or with OpenCV."""

import numpy as np

import openatc
from bench.caffe.files import caffemodel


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
