"""Exports torch networks. Runs in the export environment, as `-m bench.export.from_torch`.

Both of torch's exporters are used, because they spell the same layers very differently.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import timm
import torch
import torchvision
import transformers

from bench.export.files import INPUTS_FILE, MODEL_FILE, staging
from bench.tensors import voiced_sound

TOKEN_AXES = {0: "batch", 1: "length"}


@dataclass
class Recipe:
    """What to export: `call(network, **inputs)` returns one tensor for each of `outputs`."""

    network: Any
    call: Callable[..., Any]
    inputs: dict[str, Any]
    outputs: list[str]
    free_axes: dict[str, dict[int, str]] = field(default_factory=dict)


class Positional(torch.nn.Module):
    """A recipe as a module of positional tensors, the form that both exporters take."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.network = recipe.network
        self.recipe = recipe

    def forward(self, *tensors: Any) -> Any:
        return self.recipe.call(self.network, **dict(zip(self.recipe.inputs, tensors, strict=True)))


def tokens(length: int) -> Any:
    return torch.randint(1000, 30000, (1, length))


def full_mask(length: int) -> Any:
    return torch.ones(1, length, dtype=torch.int64)


def image_classifier(network: Any, call: Callable[..., Any] = lambda n, image: n(image)) -> Recipe:
    image = torch.randn(1, 3, 224, 224)
    return Recipe(network, call, {"image": image}, ["logits"], {"image": {0: "batch"}})


def resnet(name: str) -> Recipe:
    return image_classifier(timm.create_model(f"hf_hub:timm/{name}.a1_in1k", pretrained=True))


def untrained(name: str) -> Recipe:
    network = torchvision.models.get_model(name)
    # With the initial statistics, activations shrink at every layer and any answer would agree.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.normal_(layer.bias, mean=0.5, std=0.25)
    network.train()(torch.randn(8, 3, 224, 224))
    return image_classifier(network)


def vit() -> Recipe:
    network = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return image_classifier(network, lambda n, image: n(image).logits)


def bert() -> Recipe:
    inputs = {
        "input_ids": tokens(128),
        "attention_mask": full_mask(128),
        "token_type_ids": (torch.arange(128)[None] >= 64).long(),
    }
    return Recipe(
        transformers.BertModel.from_pretrained("google-bert/bert-base-uncased"),
        lambda n, **given: n(**given).to_tuple(),
        inputs,
        ["last_hidden_state", "pooler_output"],
        dict.fromkeys(inputs, TOKEN_AXES),
    )


def distilgpt2() -> Recipe:
    """One decoding step. The first step feeds the whole prompt and a cache of length zero."""
    # With its default attention, neither exporter can keep the cache's length free.
    network = transformers.GPT2LMHeadModel.from_pretrained(
        "distilbert/distilgpt2", attn_implementation="eager"
    )
    slots = [f"{i}.{kind}" for i in range(network.config.n_layer) for kind in ("key", "value")]

    def flatten(cache: Any) -> list[Any]:
        return [tensor for layer in cache.to_legacy_cache() for tensor in layer]

    def step(n: Any, input_ids: Any, attention_mask: Any, position_ids: Any, **past: Any) -> Any:
        tensors = list(past.values())
        pairs = tuple(zip(tensors[::2], tensors[1::2], strict=True))
        result = n(
            input_ids,
            attention_mask=attention_mask,
            position_ids=position_ids,
            past_key_values=transformers.DynamicCache.from_legacy_cache(pairs),
        )
        return result.logits, *flatten(result.past_key_values)

    cached = 64
    cache = flatten(network(tokens(cached)).past_key_values)
    past = {f"past.{slot}": t.contiguous() for slot, t in zip(slots, cache, strict=True)}
    return Recipe(
        network,
        step,
        {
            "input_ids": tokens(1),
            "attention_mask": full_mask(cached + 1),
            "position_ids": torch.tensor([[cached]]),
            **past,
        },
        ["logits", *(f"present.{slot}" for slot in slots)],
        {
            "input_ids": TOKEN_AXES,
            "attention_mask": {0: "batch", 1: "total_length"},
            "position_ids": TOKEN_AXES,
            **{name: {0: "batch", 2: "past_length"} for name in past},
        },
    )


def whisper_encoder() -> Recipe:
    # A real spectrogram. On white noise, rounding alone parts float32 engines by more than 1e-4.
    spectrogram = transformers.WhisperFeatureExtractor()(
        voiced_sound(3 * 16000), sampling_rate=16000, return_tensors="pt"
    )
    return Recipe(
        transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny"),
        lambda n, input_features: n.get_encoder()(input_features).last_hidden_state,
        {"input_features": spectrogram.input_features},
        ["last_hidden_state"],
        {"input_features": {0: "batch"}},
    )


def t5_encoder() -> Recipe:
    inputs = {"input_ids": tokens(128), "attention_mask": full_mask(128)}
    return Recipe(
        transformers.T5ForConditionalGeneration.from_pretrained("google-t5/t5-small"),
        lambda n, **given: n.get_encoder()(**given).last_hidden_state,
        inputs,
        ["last_hidden_state"],
        dict.fromkeys(inputs, TOKEN_AXES),
    )


def decoder_of(make_encoder: Callable[[], Recipe]) -> Recipe:
    """The decoder, without a cache, reading what the encoder makes of its own sample inputs."""
    encoder = make_encoder()
    encoded = encoder.call(encoder.network, **encoder.inputs)

    def decode(n: Any, input_ids: Any, encoded: Any) -> Any:
        return n(decoder_input_ids=input_ids, encoder_outputs=(encoded,), use_cache=False).logits

    return Recipe(
        encoder.network,
        decode,
        {"input_ids": tokens(16), "encoded": encoded},
        ["logits"],
        {"input_ids": TOKEN_AXES, "encoded": {0: "batch", 1: "source_length"}},
    )


def traced_inputs(recipe: Recipe) -> tuple[Any, ...]:
    """The inputs with no free axis of size one, which the exporters would take for a constant."""
    tensors = []
    for name, tensor in recipe.inputs.items():
        for axis, dim in recipe.free_axes.get(name, {}).items():
            # A mask over the cache and the new tokens grows with the new tokens.
            if tensor.shape[axis] == 1 or dim == "total_length":
                last = tensor.narrow(axis, -1, 1)
                tensor = torch.cat([tensor, last], axis)
        tensors.append(tensor)
    return tuple(tensors)


def with_torchscript(recipe: Recipe) -> dict[str, Any]:
    return {"dynamo": False, "opset_version": 17, "dynamic_axes": recipe.free_axes}


def with_dynamo(recipe: Recipe) -> dict[str, Any]:
    shapes = tuple(recipe.free_axes.get(name) for name in recipe.inputs)
    return {"dynamo": True, "external_data": False, "dynamic_shapes": (shapes,), "verbose": False}


RECIPES: dict[str, tuple[Callable[[], Recipe], Callable[[Recipe], dict[str, Any]]]] = {
    "resnet18": (partial(resnet, "resnet18"), with_torchscript),
    "resnet50": (partial(resnet, "resnet50"), with_dynamo),
    "mobilenetv2": (partial(untrained, "mobilenet_v2"), with_torchscript),
    "efficientnet": (partial(untrained, "efficientnet_b0"), with_torchscript),
    "regnet": (partial(untrained, "regnet_y_400mf"), with_torchscript),
    "swin": (partial(untrained, "swin_t"), with_torchscript),
    "bert": (bert, with_torchscript),
    "vit": (vit, with_dynamo),
    "distilgpt2": (distilgpt2, with_dynamo),
    "whisper-encoder": (whisper_encoder, with_dynamo),
    "whisper-decoder": (partial(decoder_of, whisper_encoder), with_dynamo),
    "t5-encoder": (t5_encoder, with_dynamo),
    "t5-decoder": (partial(decoder_of, t5_encoder), with_torchscript),
}


def export(name: str) -> None:
    make_recipe, exporter_options = RECIPES[name]
    torch.manual_seed(0)
    with torch.no_grad(), staging(name) as folder:
        recipe = make_recipe()
        torch.onnx.export(
            Positional(recipe).eval(),
            traced_inputs(recipe),
            str(folder / MODEL_FILE),
            input_names=list(recipe.inputs),
            output_names=recipe.outputs,
            **exporter_options(recipe),
        )
        np.savez(folder / INPUTS_FILE, **{key: t.numpy() for key, t in recipe.inputs.items()})


if __name__ == "__main__":
    for requested in sys.argv[1:]:
        export(requested)
