"""y = -x. The variable MISBEHAVE, as "CALLBACK:HOW", spoils one callback."""

import os
import signal
import time

import openatc


def misbehave(callback):
    asked, _, how = os.environ.get("MISBEHAVE", "").partition(":")
    if asked != callback:
        return ""
    if how == "throw":
        raise ValueError("as asked")
    if how == "exit":
        raise SystemExit(3)
    if how == "segv":
        signal.raise_signal(signal.SIGSEGV)
    if how == "hang":
        print("hanging", flush=True)
        time.sleep(100)
    return how


@openatc.operator
class BadPython:
    def __init__(self):
        misbehave("constructor")

    def infer_type(self, x):
        return None if misbehave("types") == "unset" else x

    def infer_shape(self, x):
        return None if misbehave("rule") == "unset" else x

    def compute(self, x):
        return {"": -x, "unset": None, "shape": x[:1]}[misbehave("run")]
