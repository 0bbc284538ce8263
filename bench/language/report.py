"""Times SmolLM2-135M with 4-bit weights: a prompt, and a token at two depths."""

import statistics
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from importlib import import_module, metadata
from pathlib import Path

import numpy as np

from bench.errors import BenchError
from bench.language.closeness import all_logits, divergence
from bench.language.decoders import TIMED_TOKENS, Decoder, GenAi, LlamaCpp, Ours
from bench.language.files import english_tokens, gguf_file, onnx_folder
from bench.report import Report, markdown_table, milliseconds
from bench.rounds import speedup, speedup_over_fastest, turn_order
from bench.tensors import Array
from bench.worker import Remote

PROMPT = 512
DEPTHS = (512, 4096)
LONGEST = DEPTHS[-1] + TIMED_TOKENS
# Engines round the weights differently, but logits that correlate less come from another model.
LEAST_CORRELATION = 0.8

OURS, PLAIN, FLASH, GENAI = "OpenATC", "llama.cpp", "llama.cpp, flash", "GenAI"
Decoders = Mapping[str, Remote[Decoder]]


def start(stack: ExitStack, compiled: Path, threads: int) -> Decoders:
    makers: dict[str, Callable[[], Decoder]] = {
        OURS: partial(Ours, compiled, threads, LONGEST),
        PLAIN: partial(LlamaCpp, gguf_file(), threads, LONGEST, flash=False),
        FLASH: partial(LlamaCpp, gguf_file(), threads, LONGEST, flash=True),
        GENAI: partial(GenAi, onnx_folder("int4"), threads, LONGEST),
    }
    return {name: stack.enter_context(Remote(make)) for name, make in makers.items()}


def timed_row(
    decoders: Decoders, rounds: int, method: Callable[..., float], *arguments: object
) -> list[str]:
    seconds: dict[str, list[float]] = {name: [] for name in decoders}
    for index in range(rounds):
        for name in turn_order(list(decoders), index):
            seconds[name].append(decoders[name].call(method, *arguments))
    over_llama = speedup_over_fastest(seconds[OURS], [seconds[PLAIN], seconds[FLASH]])
    medians = [milliseconds(statistics.median(times)) for times in seconds.values()]
    return [*medians, f"{over_llama:.2f}x", f"{speedup(seconds[OURS], seconds[GENAI]):.2f}x"]


def check_answers(decoders: Decoders, text: Array, right: Array) -> None:
    for name, decoder in decoders.items():
        logits = decoder.call(Decoder.start_with, text)
        if not np.corrcoef(logits, right)[0, 1] >= LEAST_CORRELATION:
            raise BenchError(f"{name} does not give this model's logits")


def rows_on(threads: int, decoders: Decoders, tokens: Array, rounds: int) -> list[list[str]]:
    rows = {
        f"a prompt of {PROMPT}": timed_row(decoders, rounds, Decoder.time_prompt, tokens[:PROMPT])
    }
    for depth in DEPTHS:
        for decoder in decoders.values():
            decoder.call(Decoder.start_with, tokens[:depth])
        rows[f"a token at depth {depth:,}"] = timed_row(
            decoders, rounds, Decoder.time_token, tokens, depth
        )
    print(rows, file=sys.stderr)
    return [[work, str(threads), *cells] for work, cells in rows.items()]


def language_report(thread_counts: Sequence[int], rounds: int) -> Report:
    text = english_tokens()
    rows = []
    with tempfile.TemporaryDirectory(prefix="openatc-bench-") as scratch:
        compiled = Path(scratch) / "model.om"
        import_module("openatc").compile(str(onnx_folder("int4") / "model.onnx"), str(compiled))
        right, ours, theirs = all_logits(compiled, text)
        for threads in thread_counts:
            with ExitStack() as stack:
                decoders = start(stack, compiled, threads)
                check_answers(decoders, text, right[-1])
                rows += rows_on(threads, decoders, np.resize(text, LONGEST), rounds)
    header = ["Work", "Threads", OURS, PLAIN, FLASH, GENAI, "Over llama.cpp", "Over GenAI"]
    legend = (
        "Median milliseconds, and our speed over the better of llama.cpp's two attention modes and "
        f"over ONNX Runtime GenAI {metadata.version('onnxruntime-genai')}, which runs the same "
        "ONNX file. llama.cpp runs its own Q4_0, and is built for this machine by llama-cpp-python "
        f"{metadata.version('llama-cpp-python')}. A token's time is the median of {TIMED_TOKENS} "
        f"from that depth on. Over {len(text)} tokens of English, the mean Kullback-Leibler "
        f"divergence from the float32 model is {divergence(right, ours):.4f} for our logits and "
        f"{divergence(right, theirs):.4f} for ONNX Runtime's."
    )
    return Report(markdown_table(header, rows), legend)
