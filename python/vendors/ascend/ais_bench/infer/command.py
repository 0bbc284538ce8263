"""`python -m ais_bench`."""

import os
import sys
import time
from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from aclruntime import tensor_desc
from aclruntime._tensor import NUMPY_TYPES
from ais_bench.infer import files, flags
from ais_bench.infer.files import Sample
from ais_bench.infer.interface import InferSession
from ais_bench.infer.summary import Summary

# What results are named after when there is no --input.
_MADE_UP = "pure_infer_data"


def _made_up(port: tensor_desc, kind: str) -> np.ndarray:
    """As bytes. Random ones would be NaNs, and indices that are out of range."""
    dtype = NUMPY_TYPES[port.datatype]
    count, generator = port.realsize // dtype.itemsize, np.random.default_rng(0)
    if kind == "zero":
        return np.zeros(port.realsize, np.uint8)
    values: np.ndarray
    if dtype.kind in "biu":
        values = generator.integers(256 if dtype == np.uint8 else 2, size=count)
    else:
        values = generator.random(count)
    return values.astype(dtype).view(np.uint8)


class Job:
    """The model, with one choice of shapes."""

    def __init__(self, session: InferSession, options: Namespace, shape: str | None) -> None:
        self.session, self.options = session, options
        self.mode = "static"
        if options.auto_set_dymshape_mode or options.auto_set_dymdims_mode:
            self.mode = "dymshape" if options.auto_set_dymshape_mode else "dymdims"
        if options.dymBatch:
            session.set_dynamic_batchsize(options.dymBatch)
        elif options.dymHW:
            session.set_dynamic_hw(*options.dymHW)
        elif options.dymDims:
            session.set_dynamic_dims(options.dymDims)
        elif shape:
            session.set_dynamic_shape(shape)
        self.ports = session.get_inputs()

    def run(self, samples: Sequence[Sample], folder: str | None) -> float:
        """Returns the throughput."""
        options, summary = self.options, Summary()
        count = self._samples_per_batch(samples[0])
        paths = {}
        if folder is not None:
            num_outputs = len(self.session.outputs_names)
            paths = files.result_paths(samples, folder, num_outputs, options.outfmt.lower())
            os.makedirs(folder, exist_ok=True)
            print(f"[INFO] output path:{folder}")
        self.session.set_loop_count(1)
        for _ in range(options.warmup_count):
            self._infer(samples[:count], count)
        self.session.set_loop_count(options.loop)
        self.session.reset_sumaryinfo()
        for start in range(0, len(samples), count):
            batch = samples[start : start + count]
            outputs, size = self._infer(batch, count)
            if self.mode != "static":
                summary.add_batchsize(size)
            if folder is not None:
                parts = [self._split(output, count) for output in outputs]
                for i, sample in enumerate(batch):
                    for path, pieces in zip(paths[sample], parts, strict=True):
                        files.write(path, pieces[i])
                    summary.add_sample(sample, paths[sample])
        summary.add_args(sys.argv)
        summary.npu_compute_time_list = self.session.sumary().exec_time_list
        summary.report(options.batchsize or size, folder, options.display_all_summary)
        return summary.infodict["throughput"]

    def _samples_per_batch(self, first: Sample) -> int:
        is_free = any(dim < 0 for shape in self.session.session.shapes for dim in shape)
        if self.options.input is None or self.mode != "static" or is_free:
            return 1
        size, port = files.read(first[0]).nbytes, self.ports[0]
        if size == 0 or port.realsize == 0 or port.realsize % size != 0:
            raise RuntimeError(
                f'{first[0]} has {size} bytes, but input "{port.name}" is {port.datatype.name}'
                f"{port.shape} and takes {port.realsize}; a file holds that, or an equal part of it"
            )
        return port.realsize // size

    def _infer(self, batch: Sequence[Sample], count: int) -> tuple[list[np.ndarray], int]:
        """The outputs, and the first dim of the first input."""
        if self.options.input is None:
            feeds = [_made_up(port, self.options.pure_data_type) for port in self.ports]
        else:
            feeds = [files.read_batch(paths, count) for paths in zip(*batch, strict=True)]
        try:
            outputs = self.session.infer(feeds, self.mode)
        except RuntimeError as error:
            if self.options.input is None:
                raise
            raise RuntimeError(f"{', '.join(batch[0])}: {error}") from None
        dims = self.session.session.shapes[0] if feeds else []
        size = dims[0] if dims else 1
        return outputs, size if size >= 0 else len(np.atleast_1d(feeds[0]))

    def _split(self, output: np.ndarray, count: int) -> list[np.ndarray]:
        axis = self.options.output_batchsize_axis
        if count == 1:
            return [output]
        if axis >= output.ndim or output.shape[axis] % count != 0:
            raise RuntimeError(
                f"axis {axis} of an output of shape {list(output.shape)} cannot be shared among "
                f"{count} files; give the batch's axis as --output_batchsize_axis"
            )
        return np.split(output, count, axis)


def _run_shares(job: Job, options: Namespace) -> float:
    """Each device gets a share of the files, and the CPU runs one share after another."""
    samples: list[Sample] = [(_MADE_UP,) * max(len(job.ports), 1)]
    if options.input is not None:
        samples = files.list_samples(options.input.split(","), len(job.ports))
    folder = None
    if options.output is not None:
        name = options.output_dirname or time.strftime("%Y_%m_%d-%H_%M_%S")
        folder = os.path.join(options.output, name)
    devices = list(dict.fromkeys(options.device))
    if len(devices) == 1:
        return job.run(samples, folder)
    size = -(-len(samples) // len(devices))
    figures = []
    for i, device in enumerate(devices):
        if share := samples if options.input is None else samples[i * size : (i + 1) * size]:
            figures.append(job.run(share, folder and os.path.join(folder, f"device{device}")))
    print(f"[INFO] summary throughput:{np.mean(figures)}")
    return float(np.mean(figures))


def _run(options: Namespace) -> None:
    session = InferSession(options.device[0], options.model, options.acl_json_path, options.debug)
    if options.dymShape or not options.dymShape_range:
        _run_shares(Job(session, options, options.dymShape), options)
        return
    figures = {
        shape: _run_shares(Job(session, options, shape), options)
        for shape in options.dymShape_range
    }
    count, mean = len(figures), np.mean(list(figures.values()))
    print(f"[INFO] run_count:{count} success_count:{count} avg_throughput:{mean}")
    for i, shape in enumerate(sorted(figures, key=figures.__getitem__, reverse=True)):
        print(f"[INFO] {i} dymshape:{shape}  result:OK throughput:{figures[shape]}")


def main() -> None:
    options = flags.parse()
    try:
        _run(options)
    except (RuntimeError, OSError, MemoryError) as error:
        sys.exit(f"error: {error}")
