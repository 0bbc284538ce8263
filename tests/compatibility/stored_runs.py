"""A model's inputs and right outputs, as JSON that needs nothing else to be read."""

import json

import numpy as np


def _encode(value):
    array = np.asarray(value)
    items = array.ravel().tolist()
    if array.dtype.kind == "f":
        items = [float(str(item)) for item in array.ravel()]  # the fewest digits
    return {"dtype": array.dtype.name, "shape": array.shape, "items": items}


def _decode(entry):
    if "dtype" in entry:
        return np.array(entry["items"], entry["dtype"]).reshape(entry["shape"])
    return entry


def dumps(inputs, outputs, tolerance):
    """`tolerance` is a share of each output's largest element."""
    run = {"tolerance": tolerance, "inputs": inputs, "outputs": outputs}
    return json.dumps(run, default=_encode, separators=(",", ":")) + "\n"


def loads(text):
    run = json.loads(text, object_hook=_decode)
    return run["inputs"], run["outputs"], run["tolerance"]
