"""Stopping an endless Loop from Python and omtool. cancellation_test.cc has C and C++."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import openatc
from error_helpers import refused

ENDLESS = np.array(2**63 - 1)
X = np.float32([1, 2])


def counts(model, n, **options):
    return model.run([np.array(n), X], **options)[0].tolist()


def test_a_token_stops_its_own_run_and_no_other(counter):
    model = openatc.Model(counter)
    first, second = openatc.CancelToken(), openatc.CancelToken()
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(counts, model, ENDLESS, cancel=token) for token in (first, second)]
        try:
            assert counts(model, 1000) == [1001, 1002]
            first.cancel()
            assert isinstance(runs[0].exception(timeout=60), openatc.CancelledError)
            assert counts(model, 1000, cancel=second) == [1001, 1002]
            assert (first.cancelled, second.cancelled, runs[1].done()) == (True, False, False)
        finally:
            first.cancel()
            second.cancel()
    assert isinstance(runs[1].exception(), openatc.CancelledError)


@pytest.mark.parametrize("x", [X, [1.0, 2.0]])
def test_a_token_stays_cancelled(counter, x):
    token = openatc.CancelToken()
    token.cancel()
    with refused("cancelled", code="CANCELLED"):
        openatc.Model(counter).run([np.array(1), x], cancel=token)


def test_signal_handlers_run_meanwhile_and_ctrl_c_raises(counter):
    model = openatc.Model(counter)
    seen = []

    def on_timer(*_):
        seen.append((counts(model, 3), bool(np.float32(1e-38) / np.float32(4) > 0)))
        if len(seen) == 1:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
        else:
            signal.raise_signal(signal.SIGINT)

    handlers = {signal.SIGVTALRM: on_timer, signal.SIGINT: signal.default_int_handler}
    earlier = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            counts(model, ENDLESS)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    assert seen == [([4, 5], True)] * 2
    assert counts(model, 2) == [3, 4]


@pytest.mark.parametrize("command", ["run", "bench"])
def test_omtool_gives_up_after_its_timeout(counter, tmp_path, command):
    def omtool(n, timeout):
        np.save(tmp_path / "n.npy", n)
        np.save(tmp_path / "x.npy", X)
        flag = "--output=out" if command == "run" else "--runs=1"
        words = ["omtool", command, counter, "n.npy", "x.npy", flag, f"--timeout={timeout}"]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    late = omtool(ENDLESS, 0.1)
    assert late.returncode == 1 and "[CANCELLED]" in late.stderr
    assert not (tmp_path / "out").exists()
    assert omtool(np.array(3), 100).returncode == 0
