"""The files of the command: which make up each run, and where its results go."""

import collections
import os
import re
from collections.abc import Sequence

import numpy as np

# One file for each input.
Sample = tuple[str, ...]


def _natural_order(name: str) -> tuple[list[int | str], str]:
    parts = re.split("([0-9]+)", name.lower())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def _files_in(folder: str) -> list[str]:
    # An archive from macOS leaves a "._NAME" of attributes beside each file.
    names = [name for name in os.listdir(folder) if not name.startswith("._")]
    names = [name for name in names if name.lower().endswith((".bin", ".npy"))]
    if not names:
        raise RuntimeError(f"--input: {folder} has no .bin or .npy file")
    return [os.path.join(folder, name) for name in sorted(names, key=_natural_order)]


def list_samples(paths: Sequence[str], num_inputs: int) -> list[Sample]:
    """From a folder for each input, or from all of one input's files and then the next's."""
    for path in paths:
        if not os.path.exists(path):
            raise RuntimeError(f'--input: there is no file or folder "{path}"')
    if all(map(os.path.isdir, paths)) and len(paths) == num_inputs:
        columns = [_files_in(folder) for folder in paths]
    elif not any(map(os.path.isdir, paths)) and num_inputs and len(paths) % num_inputs == 0:
        count = len(paths) // num_inputs
        columns = [list(paths[start : start + count]) for start in range(0, len(paths), count)]
    else:
        raise RuntimeError(
            f"--input has {len(paths)} paths for {num_inputs} inputs; "
            "give one folder for each input, or equally many files for each"
        )
    if len(set(map(len, columns))) > 1:
        counts = ", ".join(str(len(column)) for column in columns)
        raise RuntimeError(f"--input: the folders have {counts} files; give each equally many")
    return list(zip(*columns, strict=True))


def read(path: str) -> np.ndarray:
    if not path.lower().endswith(".npy"):
        return np.fromfile(path, np.uint8)
    try:
        return np.load(path)
    except (ValueError, EOFError) as error:
        raise RuntimeError(f"{path} is not a NumPy file of numbers: {error}") from None


def read_batch(paths: Sequence[str], count: int) -> np.ndarray:
    """The files of one input, filled up to `count` with the first."""
    arrays = [read(path) for path in paths]
    for path, array in zip(paths, arrays, strict=True):
        if (array.dtype, array.size) != (arrays[0].dtype, arrays[0].size):
            raise RuntimeError(f"{path} and {paths[0]} share a batch, but differ in size or type")
    if count == 1:
        return arrays[0]
    return np.concatenate([*arrays, *arrays[:1] * (count - len(arrays))], axis=None)


def result_paths(
    samples: Sequence[Sample], folder: str, num_outputs: int, suffix: str
) -> dict[Sample, list[str]]:
    """FOLDER/STEM_0.SUFFIX and so on. The stem ends at the first dot, if that tells files apart."""
    names = {sample: os.path.basename(sample[0]) for sample in samples}
    sharers = collections.Counter(name.split(".")[0] for name in names.values())
    owners = {os.path.realpath(path): path for sample in names for path in sample}
    paths = {}
    for sample, name in names.items():
        stem = name.split(".")[0]
        stem = stem if sharers[stem] == 1 else os.path.splitext(name)[0]
        paths[sample] = [os.path.join(folder, f"{stem}_{i}.{suffix}") for i in range(num_outputs)]
        for path in paths[sample]:
            if other := owners.get(os.path.realpath(path)):
                raise RuntimeError(
                    f"the result {path} of {sample[0]} would replace {other}; "
                    "rename the input, or choose another --output"
                )
            owners[os.path.realpath(path)] = f"that of {sample[0]}"
    return paths


def write(path: str, array: np.ndarray) -> None:
    if path.endswith(".npy"):
        np.save(path, array)
    elif path.endswith(".txt"):
        rows = np.atleast_1d(array)
        rows = rows.reshape(-1, rows.shape[-1]) if rows.size else np.empty((0, 1))
        np.savetxt(path, rows, "%d" if array.dtype.kind in "biu" else "%f", newline=" \n")
    else:
        array.tofile(path)
