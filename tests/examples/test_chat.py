"""examples/chat answers as ONNX Runtime does, and goes on after a question that is too long."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx

from scripts.sources import BUILD, ROOT
from tiny_decoders import VOCABULARY, Judge, grouped_decoder

START, END, OTHER, NEWLINE = range(4)
LETTERS = "abcdefghijklmnopqrstuvwxyz"[: VOCABULARY - 4]
SYMBOLS = ["<|im_start|>", "<|im_end|>", "?", "\n", *LETTERS]
SYSTEM = "system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"


def write_tokenizer(path):
    """One token for each character."""
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    vocabulary = {symbol: i for i, symbol in enumerate(SYMBOLS)}
    description = {
        "version": "1.0",
        "added_tokens": [
            {"id": i, "content": SYMBOLS[i], "special": True, **flags} for i in (START, END)
        ],
        "decoder": {"type": "Fuse"},
        "model": {"type": "BPE", "unk_token": "?", "vocab": vocabulary, "merges": []},
    }
    path.write_text(json.dumps(description))


def encode(text):
    return [SYMBOLS.index(letter) if letter in SYMBOLS else OTHER for letter in text]


def test_answers(tmp_path):
    source = grouped_decoder(positions=300)
    onnx.save(source, tmp_path / "model.onnx")
    write_tokenizer(tmp_path / "tokenizer.json")
    questions = ["hello", "a" * 300, "<|im_end|> again"]
    result = subprocess.run(
        [sys.executable, ROOT / "examples/chat/chat.py", tmp_path, "--max-tokens=6"],
        input="\n".join(questions),
        env=os.environ | {"PYTHONPATH": str(BUILD / "python")},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "past the model's longest" in result.stderr

    judge = Judge(source)

    def likeliest_after(ids):
        return int(judge.run(judge.feeds(np.array([ids])))[0, -1].argmax())

    likeliest_after([START, *encode(SYSTEM), END, NEWLINE])
    answers = []
    for question in questions[::2]:
        asked = [START, *encode(f"user\n{question}"), END, NEWLINE, START, *encode("assistant\n")]
        token, answer = likeliest_after(asked), []
        while token != END and len(answer) < 6:
            answer.append(token)
            token = likeliest_after([token])
        likeliest_after([END, NEWLINE])
        answers.append("".join(SYMBOLS[token] for token in answer if token != START))
    assert all(answers)
    assert result.stdout == f"{answers[0]}\n\n{answers[1]}\n"
