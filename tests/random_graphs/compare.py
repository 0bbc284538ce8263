"""Compares a case with ONNX Runtime, and makes a failing one small."""

import contextlib
import copy
import dataclasses
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx.printer
from onnx import helper, numpy_helper

import openatc
from tests.random_graphs.draft import prune
from tests.random_graphs.generate import generate
from tests.random_graphs.judge import Judge
from tests.random_graphs.oracle import expected_outputs
from tests.support.onnx_helpers import load

# Causes of errors that are right by the specification, where ONNX Runtime makes up a result.
RIGHT_REFUSALS = (
    "leaves nothing of an image",
    "the condition selects index",
    "other axes differ",
    "does not broadcast to the input",
)


def runs_of(case):
    """A judge for each run."""
    names = [info.name for info in case.model.graph.input]
    return [Judge(case.model, {name: feeds[name] for name in names}) for feeds in case.runs]


def find_fault(case, runs, tally, **flags):
    """The first fault, on a run whose results the specification defines."""
    for fault, feeds in faults(case, runs, tally, **flags):
        if not is_rightly_refused(case, feeds) and not averages_nothing(case.model, feeds):
            return f"{fault}\nwith inputs { {name: x.shape for name, x in feeds.items()} }"
        tally["undefined runs"] += 1
    return None


def is_rightly_refused(case, feeds):
    try:
        load(case.model, optimize=False).run(feeds)
    except openatc.Error as error:
        return any(cause in str(error) for cause in RIGHT_REFUSALS)
    return False


def averages_nothing(model, feeds):
    """The mean of no values is undefined: NaN here, and 0 in ONNX Runtime."""
    means = [node for node in model.graph.node if node.op_type == "ReduceMean"]
    names = [name for node in means for name in (node.input[0], node.output[0])]
    values = (names and expected_outputs(with_outputs(model, names), feeds)) or []
    return any(x.size == 0 < y.size for x, y in zip(values[::2], values[1::2], strict=True))


def with_outputs(model, names):
    model = copy.deepcopy(model)
    del model.graph.output[:]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    return model


def faults(case, runs, tally, **flags):
    try:
        model = load(case.model, case.threads, **flags)
    except openatc.Error as error:
        yield from ((f"compiling fails: {error}", run.feeds) for run in runs if run.expected)
        return
    for run in runs:
        feeds = run.feeds
        if run.expected is None:
            # Sizes that do not fit must not crash, nor spoil the runs that follow.
            with contextlib.suppress(openatc.Error):
                model.run(feeds)
            tally["runs without an answer"] += 1
            continue
        try:
            fault = run.difference(model.run(feeds))
        except openatc.Error as error:
            fault = f"running fails: {error}"
        else:
            run.count(tally)
        if fault:
            yield fault, feeds


def smaller_models(model):
    """With an earlier value as the only output, without an output, or without a node."""
    graph = model.graph
    names = [output.name for output in graph.output]
    choices = [[name] for node in graph.node for name in node.output if [name] != names]
    choices += [[name for name in names if name != gone] for gone in names if len(names) > 1]
    yield from (with_outputs(model, outputs) for outputs in choices)
    for node in graph.node:
        for source in filter(None, node.input[:2]):
            smaller = copy.deepcopy(model)
            for reader in smaller.graph.node:
                reader.input[:] = [source if n == node.output[0] else n for n in reader.input]
            yield smaller


def shrink(case, **flags):
    def weight(model):
        return len(model.graph.node) + len(model.graph.output)

    kind = find_fault(case, runs_of(case), Counter(), **flags).split()[0]
    while True:
        for model in smaller_models(case.model):
            prune(model.graph)
            smaller = dataclasses.replace(case, model=model)
            if weight(model) < weight(case.model):
                fault = find_fault(smaller, runs_of(smaller), Counter(), **flags)
                if fault and fault.startswith(kind):
                    case = smaller
                    break
        else:
            return case


def read_dumps(folder):
    """Each pass in order, with its verdicts on the nodes that it looked at."""
    for file in sorted(Path(folder).iterdir()):
        lines = file.read_text().splitlines()
        yield (
            file.stem.split("-", 1)[1],
            {s.rsplit(": ", 1)[1] for s in lines if s.startswith("// ")},
        )


def blame(case, runs):
    with tempfile.TemporaryDirectory() as folder:
        find_fault(case, runs, Counter(), dump_passes=folder)
        passes = dict.fromkeys(name for name, _ in read_dumps(folder) if name != "import")
    for name in passes:
        if not find_fault(case, runs, Counter(), disable_passes=name):
            return f"it goes away without the pass {name}"
    return "it goes away without the passes, but no single one is to blame"


def as_text(model):
    """Large weights are shown as inputs."""
    graph = copy.deepcopy(model.graph)
    for tensor in [t for t in graph.initializer if np.prod(t.dims) > 8]:
        graph.input.append(
            helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        )
        graph.initializer.remove(tensor)
    for tensor in graph.initializer:
        values = numpy_helper.to_array(tensor).ravel()
        tensor.CopyFrom(helper.make_tensor(tensor.name, tensor.data_type, tensor.dims, values))
    return f"opset {model.opset_import[0].version}\n{onnx.printer.to_text(graph)}"


def check_seed(seed, tally, **optimised_flags):
    """A report of the fault, or None. `tally` counts the runs that were compared."""
    case = generate(seed)
    runs = runs_of(case)
    assert runs[0].expected, f"seed {seed}: each node has run on these inputs, but the twin fails"
    for optimize, flags in ((False, {}), (True, optimised_flags)):
        if not find_fault(case, runs, tally, optimize=optimize, **flags):
            continue
        alone = [run.feeds for run in runs if find_fault(case, [run], Counter(), optimize=optimize)]
        case = shrink(dataclasses.replace(case, runs=alone[:1] or case.runs), optimize=optimize)
        runs = runs_of(case)
        fault = find_fault(case, runs, Counter(), optimize=optimize)
        cause = blame(case, runs) if optimize else "it is there without any pass"
        return f"seed {seed}, {case.threads} threads: {fault}\n{cause}\n{as_text(case.model)}"
    return None
