"""Compiles a model, compares its outputs with ONNX Runtime's, and times both.

Any other --flag=value goes to atc. The exit status is 0 if the outputs agree, 1 if they do not,
and 2 if nothing could be told.
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path

import openatc


def _tolerance(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is negative or not finite")
    return float(text)


def _dim(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"{text} is not NAME=SIZE")
    return name, int(size)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m openatc.check", description=__doc__, allow_abbrev=False
    )
    add = parser.add_argument
    add("model", metavar="MODEL.onnx")
    add("inputs", metavar="[NAME=]FILE", nargs="*", help=".npy, .pb or .npz; by default, made up")
    add("--expected", metavar="[NAME=]FILE", nargs="+", action="extend", help="the right outputs")
    add("--dim", type=_dim, metavar="NAME=SIZE", action="append", default=[], help="if made up")
    add("--library", action="append", default=[], help="custom operators: folder, .so or .py")
    add("--rtol", type=_tolerance, help="by default 1e-3, or 2e-2 for 16-bit floats")
    add("--atol", type=_tolerance, default=1e-6, help="(%(default)s)")
    add("--threads", type=int, default=0, help="of both runtimes; by default, one for each core")
    add("--seconds", type=_tolerance, default=1, help="to time each runtime for (%(default)s)")
    add("--trace_mb", type=_tolerance, default=256, help="of tensors held at once (%(default)s)")
    options, others = parser.parse_known_intermixed_args()
    options.flags = {}
    for other in others:
        name, equals, value = other.partition("=")
        if not name.startswith("--") or not equals:
            parser.error(f"{other} is no flag of this command, nor --flag=value for atc")
        options.flags[name[2:]] = value
    if {"model", "output", "out_nodes"} & options.flags.keys():
        parser.error("--model, --output and --out_nodes are set by this command")
    if options.dim and options.inputs:
        parser.error("--dim is for made-up inputs; files have their own shapes")
    return options


def main() -> int:
    options = _parse()
    try:
        from openatc.check._command import run

        with tempfile.TemporaryDirectory(prefix="openatc-check-") as folder:
            return run(options, Path(folder))
    except ModuleNotFoundError as error:
        text = f"error: {error}\n  fix:   pip install 'openatc[check]'"
    except openatc.Error as error:
        text = str(error)
    except Exception as error:  # ONNX Runtime's have no base class of their own
        text = f"error: {options.model}\n  cause: {error}"
    print(text, file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
