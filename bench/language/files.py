"""SmolLM2 in each engine's format, made the first time that it is needed."""

import ctypes
import json
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import ml_dtypes
import numpy as np
from huggingface_hub import snapshot_download

from bench.errors import BenchError
from bench.export.environment import builder_python, run_tool
from bench.export.files import network_folder, staging
from bench.tensors import Array

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
GGUF_FILE = "model.gguf"


def checkpoint() -> Path:
    return Path(snapshot_download(REPOSITORY, allow_patterns=["*.json", "*.txt", "*.safetensors"]))


def made_once(name: str, make: Callable[[Path], None]) -> Path:
    if not network_folder(name).exists():
        print(f"Making {network_folder(name)}", file=sys.stderr)
        with staging(name) as folder:
            make(folder)
    return network_folder(name)


def export(precision: str, folder: Path) -> None:
    places: list[str | Path] = ["-i", checkpoint(), "-o", folder, "-c", folder.parent / "cache"]
    options = ["-p", precision, "-e", "cpu", "--extra_options", "hf_token=false"]
    run_tool(builder_python(), "-m", "bench.export.with_builder", *places, *options)


def onnx_folder(precision: str) -> Path:
    """As `onnxruntime_genai.models.builder` writes it by default."""
    return made_once(f"smollm2-{precision}", partial(export, precision))


def with_pairs_adjacent(weights: Array, heads: int) -> Array:
    """llama.cpp rotates neighbouring features, where the checkpoint pairs a head's two halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def write_float_gguf(path: Path) -> None:
    gguf = import_module("gguf")
    config = json.loads((checkpoint() / "config.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    stored = (checkpoint() / "model.safetensors").read_bytes()
    for name, tensor in import_module("safetensors").deserialize(stored):
        weights = np.frombuffer(tensor["data"], ml_dtypes.bfloat16).reshape(tensor["shape"])
        if (layer := name.split(".")[-2]) in heads:
            weights = with_pairs_adjacent(weights, heads[layer])
        writer.add_tensor(names.get_name(name, (".weight",)), weights.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize(folder: Path) -> None:
    llama = import_module("llama_cpp")
    floats = folder.parent / GGUF_FILE
    write_float_gguf(floats)
    settings = llama.llama_model_quantize_default_params()
    settings.ftype = llama.LLAMA_FTYPE_MOSTLY_Q4_0
    if llama.llama_model_quantize(bytes(floats), bytes(folder / GGUF_FILE), ctypes.byref(settings)):
        raise BenchError("llama.cpp could not quantise the model")


def gguf_file() -> Path:
    """As llama.cpp's quantiser writes Q4_0 by default."""
    return made_once("smollm2-q4_0", quantize) / GGUF_FILE


def english_tokens() -> Array:
    tokenizer = import_module("tokenizers").Tokenizer.from_file(
        str(checkpoint() / "tokenizer.json")
    )
    text = Path(__file__).parents[1].joinpath("sentences.txt").read_text()
    return np.array(tokenizer.compile().encode(text).ids, np.int64)
