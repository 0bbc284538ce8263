"""`accuracy`: what int8 costs on real inputs, beside ONNX Runtime's quantiser on the same data."""

import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from bench import real_inputs
from bench.engines import ENGINES, LITERAL, REFERENCE
from bench.export import quantized
from bench.job import Job
from bench.networks import NETWORKS, QUANTIZED, derived
from bench.report import Report, markdown_table
from bench.tensors import Array, Run, Tensors, cosine

HELD_OUT_CROPS = 256
OUR_TITLE = "OpenATC, --precision=int8"


def onnxruntime_runs(title: str, model: Path, threads: int) -> dict[str, Run]:
    """Its integer kernels saturate on a CPU without VNNI, so its file also runs without them."""
    job = Job(model, {}, model.parent, fixed_shapes=False)
    return {
        f"ONNX Runtime, {title}": ENGINES[REFERENCE]().load(job, threads),
        f"ONNX Runtime, {title}, unfused": ENGINES[LITERAL]().load(job, threads),
    }


def our_run(model: Path, calibration: Iterable[Tensors] | None, threads: int, **flags: bool) -> Run:
    openatc = import_module("openatc")
    with tempfile.TemporaryDirectory(prefix="openatc-bench-") as scratch:
        data = Path(scratch) / "data"
        data.mkdir()
        for index, inputs in enumerate(calibration or []):
            np.savez(data / f"{index:03}.npz", allow_pickle=False, **inputs)
        compiled = openatc.compile(
            model,
            Path(scratch) / "model",
            precision="int8",
            calibration_data=calibration and data,
            **flags,
        )
        run: Run = openatc.Model(compiled, threads=threads).run
        return run


def score_rows(
    network: str,
    runs: Mapping[str, Run],
    feeds: Sequence[Tensors],
    threads: int,
    summarise: Callable[[Array], Array],
) -> tuple[list[list[str]], bool]:
    """A row for each run, and whether ours is as good as the best of the others."""
    model = NETWORKS[network].model()
    exact = ENGINES[REFERENCE]().load(Job(model, {}, model.parent, fixed_shapes=False), threads)
    expected = [summarise(exact(feed)[0]) for feed in feeds]
    is_classifier = NETWORKS[network].convolutional
    rows, scores = [], {}
    for title, run in runs.items():
        pairs = [(summarise(run(feed)[0]), e) for feed, e in zip(feeds, expected, strict=True)]
        cosines = [cosine(*pair) for pair in pairs]
        top = np.mean([actual.argmax() == wanted.argmax() for actual, wanted in pairs])
        scores[title] = top if is_classifier else np.mean(cosines)
        figures = [f"{top:.1%}" * is_classifier, f"{np.mean(cosines):.5f}", f"{min(cosines):.5f}"]
        rows.append([NETWORKS[network].title, title, *figures])
        print(" | ".join(rows[-1]), file=sys.stderr)
    return rows, all(
        scores[OUR_TITLE] >= score
        for title, score in scores.items()
        if not title.startswith(OUR_TITLE)
    )


def resnet_rows(threads: int) -> tuple[list[list[str]], bool]:
    percentile = derived("resnet50", "percentile", partial(quantized.static, method="Percentile"))
    runs = {
        OUR_TITLE: our_run(NETWORKS["resnet50"].model(), real_inputs.calibration_images(), threads),
        **onnxruntime_runs("min-max", QUANTIZED["resnet50-qdq"].model(), threads),
        **onnxruntime_runs("percentile", percentile.model(), threads),
    }
    feeds = list(real_inputs.held_out_images(HELD_OUT_CROPS))
    # Logits that all move alike mean the same, and would give any two a cosine near 1.
    return score_rows("resnet50", runs, feeds, threads, lambda logits: logits - logits.mean())


def minilm_rows(threads: int) -> tuple[list[list[str]], bool]:
    by_channel = derived("minilm", "per channel", partial(quantized.dynamic, per_channel=True))
    runs = {
        OUR_TITLE: our_run(NETWORKS["minilm"].model(), None, threads),
        f"{OUR_TITLE} --full_range_weights=false": our_run(
            NETWORKS["minilm"].model(), None, threads, full_range_weights=False
        ),
        **onnxruntime_runs("dynamic", QUANTIZED["minilm-dynamic"].model(), threads),
        **onnxruntime_runs("dynamic per channel", by_channel.model(), threads),
    }
    feeds = list(real_inputs.sentences())
    return score_rows("minilm", runs, feeds, threads, lambda states: states.mean(axis=1))


JUDGED = {"resnet50": resnet_rows, "minilm": minilm_rows}


def accuracy_report(networks: Sequence[str], threads: int) -> tuple[Report, bool]:
    """The report, and whether we are at least as good on every network."""
    results = [JUDGED[network](threads) for network in networks]
    header = ["Network", "Quantiser", "Same top class", "Mean cosine", "Least cosine"]
    legend = (
        f"Against float32. ResNet-50 is calibrated on {real_inputs.CALIBRATION_CROPS} crops of "
        f"{len(real_inputs.CALIBRATION_PHOTOGRAPHS)} of scikit-image's photographs, and judged on "
        f"{HELD_OUT_CROPS} crops of {len(real_inputs.HELD_OUT_PHOTOGRAPHS)} others, by its centred "
        "logits. MiniLM is judged by the mean embedding of each model-written line of "
        "`bench/sentences.txt`. Unfused, ONNX Runtime runs its file one operator at a time, which "
        "keeps its convolutions from saturating on a CPU without VNNI."
    )
    table = markdown_table(header, [row for rows, _ in results for row in rows])
    return Report(table, legend), all(holds for _, holds in results)
