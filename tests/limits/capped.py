"""Runs the commands under caps on memory, time and stack, which tell a refusal from a blow-up."""

import resource
import subprocess

import numpy as np
import onnx

MIB = 1 << 20


def capped(*command, memory=768 * MIB, stack=8 * MIB):
    caps = {resource.RLIMIT_CPU: 30, resource.RLIMIT_STACK: stack, resource.RLIMIT_AS: memory}

    def set_caps():
        for kind, cap in caps.items():
            if cap:
                resource.setrlimit(kind, (cap, cap))

    return subprocess.run(command, preexec_fn=set_caps, capture_output=True, text=True)


def atc(model, folder, *flags, **caps):
    """Compiles a model, or the bytes of one, to folder/model.om."""
    content = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    (folder / "model.onnx").write_bytes(content)
    files = [f"--model={folder}/model.onnx", "--framework=5", f"--output={folder}/model"]
    return capped("atc", *files, *flags, **caps)


def omtool_run(folder, *inputs, **caps):
    files = [folder / f"input_{i}.npy" for i in range(len(inputs))]
    for file, value in zip(files, inputs, strict=True):
        np.save(file, value)
    options = [f"--output={folder}", "--threads=1"]
    return capped("omtool", "run", folder / "model.om", *files, *options, **caps)


def succeeds(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def refuses(result, *phrases):
    assert result.returncode == 1, result.stderr
    for phrase in [*phrases, "fix:"]:
        assert phrase in result.stderr


def compiled_graph(folder):
    return succeeds(capped("omtool", "info", "--graph", folder / "model.om", memory=None))
