"""Scores a data set in one process, and then on a cluster while one actor is killed.

The folder in the argument has net.onnx and operators/, and gets results.npz.
"""

import importlib
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import numpy as np
import ray
from local_cluster import two_nodes

import openatc
from openatc.ray import predictor

folder = Path(sys.argv[1])
x = np.load(folder / "x.npy")


@openatc.operator
class Square:
    def infer_shape(self, x):
        return x

    def compute(self, x):
        return x * x


def observed(base):
    """Adds who ran each row. One actor dies in its second batch."""

    class Observed(base):
        def __init__(self):
            super().__init__()
            self.batches = 0

        def __call__(self, batch):
            node = ray.get_runtime_context().get_node_id()
            (folder / f"node-{node}").touch()
            deadline = time.monotonic() + 300
            while len(list(folder.glob("node-*"))) < 2 and time.monotonic() < deadline:
                time.sleep(0.1)  # Or the first to start might do all the work.
            self.batches += 1
            if self.batches == 2:
                try:
                    (folder / "killed").mkdir()
                    os.kill(os.getpid(), signal.SIGKILL)
                except FileExistsError:
                    pass
            facts = {"node": node, "threads": self.model.threads, "batch": self.batches}
            rows = len(batch["id"])
            return super().__call__(batch) | {k: np.full(rows, v) for k, v in facts.items()}

    return Observed


with two_nodes(cpus=2):
    # Only now, so that the workers do not inherit it.
    os.environ["ASCEND_CUSTOM_OPP_PATH"] = str(folder / "operators/package")
    openatc.plugin_manager.load_library(folder / "operators/libscale.so")
    openatc.load_operators(folder / "operators/shift.py")
    importlib.import_module("halve")
    path = openatc.compile(folder / "net.onnx", folder / "operators/net")
    (alone,) = openatc.Model(path).run([x])
    scorer = predictor(path, inputs={"x": "features"}, outputs={"y": "score"})
    shutil.rmtree(folder / "operators")

    table = ray.data.from_items(
        [{"id": i, "features": row} for i, row in enumerate(x)], override_num_blocks=10
    )
    rows = table.map_batches(
        observed(scorer), batch_size=5, num_cpus=2, compute=ray.data.ActorPoolStrategy(size=2)
    ).take_all()
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    addresses = [node["NodeManagerAddress"] for node in ray.nodes()]
    np.savez(folder / "results.npz", alone=alone, addresses=addresses, **columns)
