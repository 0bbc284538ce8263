"""Talks to a decoder that ONNX Runtime GenAI's builder has exported, with a ChatML template.

python -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct \\
    -p int4 -e cpu -o smollm
python chat.py smollm
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

import openatc

SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
START, END = "<|im_start|>", "<|im_end|>"


def load(folder: Path, threads: int) -> openatc.Model:
    source, compiled = folder / "model.onnx", folder / "model.om"
    if not compiled.exists() or compiled.stat().st_mtime < source.stat().st_mtime:
        openatc.compile(source, compiled)
    return openatc.Model(compiled, threads)


class Chat:
    def __init__(self, model: openatc.Model, tokenizer: Any, temperature: float) -> None:
        self.stream = model.stream()
        self.temperature = temperature
        self.random = np.random.default_rng()
        # What the user types stays text, even if it spells a special token. The transformers
        # package holds tokenizers below 1.0, which has another interface.
        if hasattr(tokenizer, "compile"):
            self.tokenizer, self.as_text = tokenizer.compile(), {"encode_special_tokens": True}
        else:
            self.tokenizer, self.as_text = tokenizer, {}
            tokenizer.encode_special_tokens = True
        self.start, self.end = map(self.tokenizer.token_to_id, (START, END))
        if self.start is None or self.end is None:
            sys.exit(f"error: the tokenizer lacks {START} or {END}; adapt Chat to its template")
        self.feed(self.turn(f"system\n{SYSTEM}"))

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False, **self.as_text).ids)

    def turn(self, text: str) -> list[int]:
        return [self.start, *self.encode(text), self.end, *self.encode("\n")]

    def feed(self, tokens: list[int]) -> NDArray[np.float64]:
        """Adds the tokens to the stream, and returns the scores of the next one."""
        mask = np.ones((1, self.stream.length + len(tokens)), np.int64)
        feeds = {"input_ids": np.array([tokens]), "attention_mask": mask}
        (logits,) = self.stream.run(feeds, outputs=["logits"], last_position=True)
        return np.asarray(logits[0, 0], np.float64)

    def sample(self, logits: NDArray[np.float64]) -> int:
        noise = self.random.gumbel(size=logits.size) * self.temperature if self.temperature else 0
        return int(np.argmax(logits + noise))

    def answer(self, question: str, most_tokens: int) -> Iterator[str]:
        """Yields the answer piece by piece."""
        logits = self.feed(
            [*self.turn(f"user\n{question}"), self.start, *self.encode("assistant\n")]
        )
        pending: list[int] = []
        for _ in range(most_tokens):
            if (token := self.sample(logits)) == self.end:
                break
            pending.append(token)
            # A character may take several tokens.
            if not (text := self.tokenizer.decode(pending)).endswith("\ufffd"):
                yield text
                pending.clear()
            logits = self.feed([token])
        self.feed([self.end, *self.encode("\n")])


def main() -> None:
    parser = argparse.ArgumentParser(description="Answers each line of the standard input.")
    parser.add_argument("folder", type=Path, help="with model.onnx and tokenizer.json")
    parser.add_argument("--temperature", type=float, default=0, help="0 takes the likeliest token")
    parser.add_argument("--max-tokens", type=int, default=256, help="of one answer")
    parser.add_argument("--threads", type=int, default=0)
    args = parser.parse_args()
    for name in ("model.onnx", "tokenizer.json"):
        if not (args.folder / name).exists():
            parser.error(f"{args.folder} has no {name}; give the folder that the builder wrote")

    tokenizer = Tokenizer.from_file(str(args.folder / "tokenizer.json"))
    chat = Chat(load(args.folder, args.threads), tokenizer, args.temperature)
    while True:
        try:
            question = input("> " if sys.stdin.isatty() else "")
        except (EOFError, KeyboardInterrupt):
            return
        before = chat.stream.length
        try:
            for text in chat.answer(question, args.max_tokens):
                print(text, end="", flush=True)
        except (openatc.InvalidError, KeyboardInterrupt) as error:
            print(error, file=sys.stderr)
            chat.stream.truncate(before)  # as if the question had not been asked
        print()


if __name__ == "__main__":
    main()
