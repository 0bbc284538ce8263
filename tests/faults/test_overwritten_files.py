"""A loaded model keeps its weights whatever is written over its file."""

import os
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import openatc
from onnx_helpers import parse

NOBODY = 65534
PRELUDE = """
import os, signal, subprocess, sys, threading
import numpy as np, openatc

def load(**options):
    return openatc.Model("live.om", threads=1, **options)

def is_whole(model):
    return bool((model.run([np.ones((1, 512), "f")])[0] == 512).all())

def is_shared():
    return "live.om" in open("/proc/self/maps").read()

def overwrite():
    # A writer that is never let go waits for 45 seconds.
    subprocess.run(["cp", sys.argv[1], "live.om"], check=True, timeout=30)
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, size, value in (("live", 512, 1), ("other", 512, 2), ("shorter", 8, 3)):
        weights = {"w": np.full((size, size), value, np.float32)}
        text = f"g (float[1,{size}] x) => (y) {{ y = MatMul(x, w) }}"
        openatc.compile(parse(text, initializers=weights), folder / name)
    return folder


@pytest.fixture(params=["other.om", "shorter.om"])
def run(request, models, tmp_path):
    shutil.copytree(models, tmp_path, dirs_exist_ok=True)

    def run_script(script):
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), request.param]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return run_script


def test_a_model_is_shared_until_it_is_overwritten(run):
    run("""
        first, second = load(), load(verify_checksums=False)
        assert is_shared()
        overwrite()
        assert not is_shared() and is_whole(first) and is_whole(second)
    """)


def test_runs_go_on_while_the_process_itself_overwrites_the_file(run):
    run("""
        model = load()
        writer = threading.Thread(target=lambda: open("live.om", "wb").close())
        writer.start()
        while writer.is_alive():
            assert is_whole(model)
        assert os.path.getsize("live.om") == 0 and is_whole(model)
    """)


@pytest.mark.parametrize("parent", ["keeps", "drops"])
@pytest.mark.parametrize("child", ["pass", "os.closerange(3, 1000)", "os.fork() and leave()"])
def test_a_forked_child_is_protected_too(run, parent, child):
    run(f"""
        def leave():
            os._exit(os.wait()[1] != 0)

        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.setpgid(0, 0)
        model = load()
        ready, tell = os.pipe()
        if os.fork() == 0:
            os.dup2(tell, 1)
            {child}
            os.write(1, b"shared" if is_shared() else b"copied")
            signal.sigwait([signal.SIGUSR1])
            os._exit(not is_whole(model))
        assert os.read(ready, 6) == b"shared"
        if "{parent}" == "drops":
            model = None
        overwrite()
        os.killpg(0, signal.SIGUSR1)
        assert os.wait()[1] == 0 and (model is None or is_whole(model))
    """)


def test_the_application_keeps_its_signals(run):
    run("""
        used = [signal.SIGIO, signal.SIGURG, signal.SIGBUS, signal.SIGRTMIN, signal.SIGRTMAX]
        caught = []
        for number in used:
            signal.signal(number, lambda number, _: caught.append(number))
        def state():
            lines = open("/proc/self/status").read().splitlines()
            # The C library has handlers of its own for the numbers 32 and 33.
            masks = [line for line in lines if line.startswith(("SigBlk", "SigIgn", "SigCgt"))]
            return [int(line.split()[1], 16) & ~(3 << 31) for line in masks]
        before = state()
        model = load()
        overwrite()
        assert is_whole(model) and caught == [] and state() == before
    """)


def test_a_file_that_is_open_for_writing_is_copied(run):
    run("""
        with open("live.om", "r+b") as file:
            model = load()
            assert not is_shared()
            file.truncate(0)
        assert is_whole(model)
    """)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_file_of_another_user_is_copied(run):
    run(f"""
        assert is_whole(load())
        os.chmod(".", 0o755)
        os.chmod("live.om", 0o444)
        os.seteuid({NOBODY})
        model = load()
        os.seteuid(0)
        overwrite()
        assert is_whole(model)
    """)


def test_many_models_leave_descriptors_over_and_nothing_behind(run):
    run("""
        import resource
        def held():
            return len(os.listdir("/proc/self/fd"))
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
        assert is_whole(load())
        before = held()
        models = [load() for _ in range(50)]
        assert before < held() <= before + 10
        overwrite()
        assert all(map(is_whole, models))
        del models
        assert held() == before
    """)
