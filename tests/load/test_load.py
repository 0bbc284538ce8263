"""Many threads, many calls, and forks among them. OPENATC_TEST_CALLS lengthens the runs."""

import json
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import workload

import openatc
from onnx_helpers import assert_close
from scripts.sources import SANITIZER

CALLS = int(os.environ.get("OPENATC_TEST_CALLS", "4000"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("workload")
    workload.write(path)
    return path


def run(program, folder, *counts):
    command = [workload.PROGRAMS / program, folder, *map(str, counts)]
    result = subprocess.run(
        command, env=workload.environment(folder), capture_output=True, text=True, timeout=1800
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_model_has_each_kind_of_operator(folder):
    text = subprocess.check_output(["omtool", "info", "--graph", folder / "net.om"], text=True)
    for name in ("PackedConv", "Attention", "Loop", "If", "PackedIntConv", "ge::Rendezvous"):
        assert f"{name}(" in text


@pytest.mark.threaded
def test_answers_are_right_and_memory_is_flat(folder):
    report = json.loads(run("many_calls", folder, CALLS))
    print(report)
    assert (report["calls"], report["loads"]) == (CALLS, CALLS // 10)
    growth = {name: count - report["before"][name] for name, count in report["after"].items()}
    # The sizes of the sessions' pooled buffers, and malloc's slack, follow the order of the calls.
    assert growth.pop("heap_bytes") < 200_000
    assert growth == {"blocks": 0, "mapped_files": 0, "descriptors": 0, "threads": 0}


@pytest.mark.unsanitized("a sanitizer's own locks do not survive such forks")
@pytest.mark.parametrize(("processes", "forks"), [(CALLS // 200, 5), (1, CALLS // 40)])
def test_a_child_works_whatever_the_other_threads_were_doing(folder, processes, forks):
    run("forks", folder, processes, forks)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.threaded
def test_python_threads_share_a_model_among_loads_and_forks(folder, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(folder / "package"))
    cases = [workload.case(index) for index in range(workload.NUM_SHAPES)]
    shared = openatc.Model(folder / "net.om", threads=2)

    def call(number):
        inputs, expected, tolerances = cases[number * 7 % len(cases)]
        model = shared if number % 10 else openatc.Model(folder / "net.om")
        outputs = model.run([*inputs, np.array(1, np.int64)])
        for actual, right, tolerance in zip(outputs, expected, tolerances, strict=True):
            assert_close(actual, right, rtol=0, atol=tolerance)

    with ThreadPoolExecutor(8) as threads:
        results = threads.map(call, range(CALLS // 10))
        # Under a sanitizer, a child may inherit that one's own locks.
        for number in () if SANITIZER else (0, 1, 10):
            child = multiprocessing.get_context("fork").Process(target=call, args=[number])
            child.daemon = True
            child.start()
            child.join(60)
            assert child.exitcode == 0
        list(results)


def test_inside_taskset_a_model_starts_no_workers(folder):
    script = """import openatc, os, sys
before = os.listdir("/proc/self/task")
model = openatc.Model(sys.argv[1])
print(model.threads, os.listdir("/proc/self/task") == before)"""
    core = str(min(os.sched_getaffinity(0)))
    command = ["taskset", "-c", core, sys.executable, "-c", script, folder / "negate.om"]
    assert subprocess.check_output(command, text=True) == "1 True\n"
