"""The closing report, in the lines and the JSON keys that scripts look for."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np


def _statistics(times: Sequence[float]) -> dict[str, float]:
    values = np.array(times if len(times) else [0], np.float64)
    return {
        "min": float(values.min()),
        "max": float(values.max()),
        "mean": float(values.mean()),
        "median": float(np.median(values)),
        "percentile(99%)": float(np.percentile(values, 99)),
    }


class Summary:
    def __init__(self) -> None:
        self.infodict: dict[str, Any] = {"filesinfo": {}}
        self.reset()

    def reset(self) -> None:
        self.h2d_latency_list: list[float] = []
        self.d2h_latency_list: list[float] = []
        self.npu_compute_time_list: list[float] = []
        self._batchsizes: list[int] = []

    def add_batchsize(self, size: int) -> None:
        self._batchsizes.append(size)

    def add_args(self, args: Sequence[str]) -> None:
        self.infodict["args"] = list(args)

    def add_sample(self, infiles: Sequence[str], outfiles: Sequence[str]) -> None:
        samples = self.infodict["filesinfo"]
        samples[len(samples)] = {"infiles": list(infiles), "outfiles": list(outfiles)}

    def report(
        self, batchsize: float, output_prefix: str | None, display_all_summary: bool = False
    ) -> None:
        """Prints it, and writes OUTPUT_PREFIX_summary.json."""
        lines = ["Performance Summary".center(54, "-")]
        for name, times in (
            ("H2D_latency", self.h2d_latency_list),
            ("NPU_compute_time", self.npu_compute_time_list),
            ("D2H_latency", self.d2h_latency_list),
        ):
            figures = _statistics(times)
            self.infodict[name] = {**figures, "count": len(times)}
            if display_all_summary or name == "NPU_compute_time":
                lines.append(f"{name} (ms): " + ", ".join(f"{k} = {v}" for k, v in figures.items()))
        if self._batchsizes:
            batchsize = float(np.mean(self._batchsizes))
        mean = self.infodict["NPU_compute_time"]["mean"]
        throughput = 1000 * batchsize / mean if mean else 0
        self.infodict.update(
            throughput=throughput, npu_compute_time_list=self.npu_compute_time_list, pid=os.getpid()
        )
        formula = f"1000*batchsize.mean({batchsize})/NPU_compute_time.mean({mean})"
        for line in (*lines, f"throughput {formula}: {throughput}", "-" * 54):
            print("[INFO]", line)
        if output_prefix is not None:
            Path(f"{output_prefix}_summary.json").write_text(json.dumps(self.infodict))


summary = Summary()
