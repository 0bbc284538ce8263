"""The command line."""

import argparse
import os
import re
import shlex
import sys
from collections.abc import Callable, Collection, Sequence

from bench.accuracy import JUDGED, accuracy_report
from bench.agree import check_agreement
from bench.caffe.report import caffe_report
from bench.calls import calls_report
from bench.engines import ENGINES, OPENVINO, OURS, PREOPTIMISED, REFERENCE
from bench.errors import BenchError
from bench.export.files import REPOSITORY
from bench.footprint import memory_report
from bench.free_shapes import shapes_report
from bench.language.report import language_report
from bench.layers.report import layers_report
from bench.networks import HEADLINE, NETWORKS, QUANTIZED
from bench.plugins.files import EDITS
from bench.plugins.report import plugins_report
from bench.precision import contests_of, precision_report, time_contest
from bench.report import Report, hardware, write_report
from bench.rounds import TRUSTED_ROUNDS
from bench.scale import scale_report
from bench.serving import serving_report
from bench.speed import speed_report, time_network
from bench.startup import startup_report, time_startup

PAGE = REPOSITORY / "docs" / "performance.md"
DESCRIPTION = """\
speed    time one run of each network on each engine (the default)
layers   time several hundred single layers, and list the worst
startup  time compiling, loading and the first result
language time a prompt and a token of SmolLM2, against llama.cpp and ONNX Runtime GenAI
serve    time MiniLM under concurrent callers, at mixed lengths
calls    time a call from Python, on a model with next to nothing to compute
shapes   time free dims against fixed ones, and a change of shape
plugins  time networks with a custom operator, beside the same as an ONNX Runtime library
caffe    time Caffe networks against their ONNX twins
memory   measure what atc and the runtime hold
scale    time graphs of 100,000 nodes against those of 10,000
bf16     time --precision=bf16 against OpenVINO's bfloat16
int8     time quantised files, and --precision=int8
accuracy compare --precision=int8 with ONNX Runtime's quantiser, on real inputs
agree    compare answers with ONNX Runtime's, within 1e-4 of each output's largest value
export   make the networks' files and print their folders"""

# For each command: the default networks, engines and thread counts.
DEFAULTS = {
    "speed": (HEADLINE, [OURS, REFERENCE, OPENVINO, "mnn", "ncnn"], [1, 2]),
    "layers": (["resnet18"], [OURS, REFERENCE, OPENVINO], [1, 2]),
    "startup": (["resnet50", "bert"], [OURS, REFERENCE, PREOPTIMISED, OPENVINO], [2]),
    "language": (["resnet18"], [OURS], [1, 2]),
    "serve": (["minilm"], [OURS, REFERENCE], [2]),
    "calls": (["resnet18"], [OURS, REFERENCE], [1]),
    "shapes": (["resnet18", "mobilenetv2", "minilm"], [OURS], [2]),
    "plugins": (list(EDITS), [OURS, REFERENCE], [1, 2]),
    "caffe": (["resnet18"], [OURS], [1, 2]),
    "memory": (["resnet50", "bert"], [OURS], [1]),
    "scale": (["resnet18"], [OURS], [1]),
    "bf16": (HEADLINE, [OURS, OPENVINO], [1, 2]),
    "int8": (list(QUANTIZED), [OURS, REFERENCE, OPENVINO], [1, 2]),
    "accuracy": (list(JUDGED), [OURS, REFERENCE], [2]),
    "agree": (list(NETWORKS), [OURS], [2]),
    "export": (list(NETWORKS), [OURS], [1]),
}
ISA_TITLES = {"avx2": "AVX2", "avx512": "AVX-512 without AMX"}
ALL_NETWORKS = NETWORKS | QUANTIZED
# The networks that a command takes, where they are not those in float32.
TAKEN: dict[str, Collection[str]] = {
    "int8": QUANTIZED,
    "accuracy": JUDGED,
    "export": ALL_NETWORKS,
    "plugins": EDITS,
}


def names_among(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = list(known if text == "all" else dict.fromkeys(text.split(",")))
        for name in names:
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
        return names

    return parse


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from error


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "./build.sh bench",
        description=DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("command", nargs="?", default="speed", choices=DEFAULTS)
    add("--models", metavar="A,B", help=f"all, or of: {', '.join(ALL_NETWORKS)}")
    add("--layers", type=pattern, default="", metavar="REGEX", help="those whose names match")
    add("--engines", type=names_among(ENGINES), metavar="A,B", help=f"of: {', '.join(ENGINES)}")
    add("--threads", type=lambda text: [count(n) for n in text.split(",")], metavar="N,M")
    add("--rounds", type=count, default=TRUSTED_ROUNDS, metavar="N")
    add("--isa", choices=ISA_TITLES, help="hold OpenATC and OpenVINO to this instruction set")
    add("--free-dims", action="store_true", help="do not tell the engines the input shapes")
    add(
        "--write",
        nargs="?",
        const="",
        metavar="SECTION",
        help="rewrite this marked section of docs/performance.md (default: the command's name, "
        "and any --isa after a dash)",
    )
    return parser


def parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = make_parser()
    options = parser.parse_args(arguments)
    models, engines, threads = DEFAULTS[options.command]
    try:
        taken = TAKEN.get(options.command, NETWORKS)
        options.models = options.models and names_among(taken)(options.models)
    except argparse.ArgumentTypeError as error:
        parser.error(f"argument --models: {error}")
    if options.isa:
        engines = [engine for engine in engines if ENGINES[engine].isa_environments]
    options.networks = [ALL_NETWORKS[name] for name in options.models or models]
    options.threads = options.threads or threads
    options.engines = [
        engine
        for engine in options.engines or engines
        if any(network.suits(engine) for network in options.networks)
    ]
    if options.command == "serve" and options.models not in (None, ["minilm"], ["bert"]):
        parser.error("serve sends token batches; give --models=minilm or --models=bert")
    if options.command in ("calls", "scale", "language", "layers") and options.models:
        parser.error(f"{options.command} makes its own models; leave out --models")
    if not options.engines:
        parser.error("none of these engines runs any of these networks")
    for engine in options.engines:
        if options.isa and not ENGINES[engine].isa_environments:
            title, isa = ENGINES[engine].title, ISA_TITLES[options.isa]
            parser.error(f"{title} cannot be held to {isa}; leave it out")
    if options.write is not None:
        if options.command in ("agree", "export") or options.rounds < TRUSTED_ROUNDS:
            parser.error(f"--write needs a measurement, and {TRUSTED_ROUNDS} rounds or more")
        options.write = options.write or options.command + (
            f"-{options.isa}" if options.isa else ""
        )
    return options


def measure(options: argparse.Namespace) -> tuple[Report, bool]:
    """The report, and whether it is sound. A peer's failure is a result; ours is not."""
    engines, rounds, fixed = options.engines, options.rounds, not options.free_dims
    if options.command == "serve":
        return serving_report(options.networks[0], engines, options.threads[0], rounds), True
    if options.command == "layers":
        return layers_report(options.layers, engines, options.threads, rounds)
    if options.command == "language":
        return language_report(options.threads, rounds), True
    if options.command == "calls":
        return calls_report(engines, options.threads[0], rounds), True
    if options.command == "shapes":
        return shapes_report(options.networks, options.threads[0], rounds), True
    if options.command == "plugins":
        return plugins_report(options.networks, options.threads, rounds), True
    if options.command == "caffe":
        return caffe_report(options.threads, rounds), True
    if options.command == "memory":
        return memory_report(options.networks), True
    if options.command == "scale":
        return scale_report()
    if options.command == "accuracy":
        return accuracy_report([network.folder for network in options.networks], options.threads[0])
    if options.command in ("bf16", "int8"):
        reduced = [
            case
            for network in options.networks
            for contest in contests_of(network)
            for case in time_contest(contest, engines, options.threads, rounds, fixed)
        ]
        sound = all(case.seconds and OURS not in case.failed for case in reduced)
        return precision_report(options.command, reduced, engines), sound
    if options.command == "startup":
        rows = [
            row
            for network in options.networks
            for threads in options.threads
            for row in time_startup(network, engines, threads, rounds, fixed_shapes=fixed)
        ]
        return startup_report(rows), True
    cases = [
        case
        for network in options.networks
        for case in time_network(network, engines, options.threads, rounds, fixed_shapes=fixed)
    ]
    sound = all(case.seconds and OURS not in case.failed for case in cases)
    return speed_report(cases, engines), sound


def conditions(options: argparse.Namespace) -> str:
    engines = [ENGINES[engine] for engine in options.engines if engine != PREOPTIMISED]
    try:
        versions = ", ".join(f"{engine.title} {engine.version()}" for engine in engines)
    except ImportError as error:
        raise BenchError(f"{error}; `./build.sh bench` builds and installs the engines") from error
    parts = []
    if options.command in ("speed", "startup", "bf16", "int8"):
        parts.append(
            "Input shapes are " + ("left free" if options.free_dims else "fixed for every engine")
        )
    if options.command not in ("memory", "accuracy", "scale"):
        parts.append(f"Rounds: {options.rounds}")
    held = f", held to {ISA_TITLES[options.isa]}" if options.isa else ""
    return ". ".join([*parts, f"Machine: {hardware()}{held}", f"Versions: {versions}."])


def run(options: argparse.Namespace, command: str) -> bool:
    if options.command == "export":
        for network in options.networks:
            print(network.ensure_files())
        return True
    if options.command == "agree":
        return check_agreement(options.networks, options.engines, options.threads)
    setting = conditions(options)
    report, sound = measure(options)
    markdown = report.markdown(setting, command)
    print(markdown)
    if options.write:
        if not sound:
            raise BenchError(f"{PAGE.name} is left as it was, because a case failed")
        write_report(PAGE, options.write, report, markdown)
    return sound


def main(arguments: Sequence[str]) -> int:
    options = parse_options(arguments)
    # The workers inherit these. NumPy's idle BLAS threads would spin beside the engine's.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    for engine in options.engines if options.isa else []:
        os.environ.update(ENGINES[engine].isa_environments[options.isa])
    try:
        return 0 if run(options, shlex.join(["./build.sh", "bench", *arguments])) else 1
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
