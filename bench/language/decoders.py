"""Each engine, as something that takes tokens and gives the logits of the next one."""

import json
import os
import statistics
from abc import ABC, abstractmethod
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from bench.tensors import Array
from bench.worker import seconds_of

TIMED_TOKENS = 32


class Decoder(ABC):
    @abstractmethod
    def feed(self, tokens: Array) -> Array: ...

    @abstractmethod
    def cut_to(self, length: int) -> None: ...

    def start_with(self, prompt: Array) -> Array:
        self.cut_to(0)
        return np.array(self.feed(prompt))

    def time_prompt(self, prompt: Array) -> float:
        self.cut_to(0)
        return seconds_of(partial(self.feed, prompt))

    def time_token(self, tokens: Array, depth: int) -> float:
        """The median seconds of the tokens that follow the first `depth`, which it has been fed."""
        self.cut_to(depth)
        steps = (tokens[i : i + 1] for i in range(depth, depth + TIMED_TOKENS))
        return statistics.median(seconds_of(partial(self.feed, step)) for step in steps)


class Ours(Decoder):
    def __init__(self, model: Path, threads: int, longest: int) -> None:
        self._stream = import_module("openatc").Model(str(model), threads=threads).stream()
        self._mask = np.ones((1, longest), np.int64)
        self._length = 0

    def feed(self, tokens: Array) -> Array:
        self._length += len(tokens)
        feeds = {"input_ids": tokens[None], "attention_mask": self._mask[:, : self._length]}
        logits: Array = self._stream.run(feeds, last_position=True)[0]
        return logits[0, -1]

    def cut_to(self, length: int) -> None:
        self._stream.truncate(length)
        self._length = length


class LlamaCpp(Decoder):
    def __init__(self, model: Path, threads: int, longest: int, *, flash: bool) -> None:
        self._library = import_module("llama_cpp")
        self._llama = self._library.Llama(
            str(model),
            n_ctx=longest,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=flash,
            verbose=False,
        )
        self._vocabulary = self._llama.n_vocab()

    def feed(self, tokens: Array) -> Array:
        self._llama.eval(tokens.tolist())
        logits = self._library.llama_get_logits_ith(self._llama.ctx, -1)
        return np.ctypeslib.as_array(logits, (self._vocabulary,))

    def cut_to(self, length: int) -> None:
        self._llama.n_tokens = length


class GenAi(Decoder):
    def __init__(self, folder: Path, threads: int, longest: int) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        genai = import_module("onnxruntime_genai")
        genai.disable_telemetry_events()
        config = genai.Config(str(folder))
        session = {"session_options": {"intra_op_num_threads": threads}}
        config.overlay(json.dumps({"model": {"decoder": session}}))
        self._model = genai.Model(config)
        settings = genai.GeneratorParams(self._model)
        settings.set_search_options(max_length=longest + 1)
        self._generator = genai.Generator(self._model, settings)

    def feed(self, tokens: Array) -> Array:
        self._generator.append_tokens(tokens.astype(np.int32))
        logits: Array = self._generator.get_logits()
        return logits[0, -1]

    def cut_to(self, length: int) -> None:
        self._generator.rewind_to(length)
