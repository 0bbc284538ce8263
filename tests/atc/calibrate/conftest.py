import json

import numpy as np
import pytest

import openatc


@pytest.fixture
def data(tmp_path):
    """An empty folder for calibration data."""
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def calibrate(tmp_path, data):
    """Compiles with the folder `data`, and returns the model and its accuracy report."""

    def compile_and_load(model, samples=None, **flags):
        if samples is not None:
            np.save(data / "samples.npy", samples)
        report = tmp_path / "report.json"
        flags = {"precision": "int8", "calibration_data": data, "accuracy_report": report, **flags}
        loaded = openatc.Model(openatc.compile(model, tmp_path / "model", **flags), threads=1)
        return loaded, json.loads(report.read_text())

    return compile_and_load
