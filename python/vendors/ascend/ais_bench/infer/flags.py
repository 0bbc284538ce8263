"""The command line."""

import argparse
import itertools
import os
from collections.abc import Callable
from pathlib import Path


def _truth(text: str) -> bool:
    if text.lower() in ("1", "t", "true", "y", "yes"):
        return True
    if text.lower() in ("0", "f", "false", "n", "no"):
        return False
    raise argparse.ArgumentTypeError(f'"{text}" is neither true nor false')


def _at_least(smallest: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.strip().isdecimal() or int(text) < smallest:
            raise argparse.ArgumentTypeError(f'"{text}" is no whole number of {smallest} or more')
        return int(text)

    return read


def _numbers(text: str) -> list[int]:
    return [_at_least(0)(item) for item in text.split(",")]


def _image_size(text: str) -> list[int]:
    if text.count(",") != 1:
        raise argparse.ArgumentTypeError(f'"{text}" is not HEIGHT,WIDTH')
    return _numbers(text)


def _sizes(text: str) -> list[int] | range:
    """From 8, 8-16-32, 8~32 or, with a step, 8~32~8."""
    if "~" not in text:
        return [_at_least(0)(item) for item in text.split("-")]
    first, last, *step = map(int, text.split("~", 2))
    return range(first, last + 1, *step)


def shape_range(text: str) -> list[str]:
    """Each value for --dymShape that the text, or the lines of the file, stand for."""
    lines = Path(text).read_text("utf-8-sig").split() if os.path.isfile(text) else [text]
    choices: list[str] = []
    for line in lines:
        inputs = []
        for item in line.split(";"):
            name, _, dims = item.rpartition(":")
            shapes = itertools.product(*map(_sizes, dims.split(",")))
            inputs.append([f"{name}:{','.join(map(str, shape))}" for shape in shapes])
        choices += map(";".join, itertools.product(*inputs))
    if not choices:
        raise argparse.ArgumentTypeError(f'"{text}" holds no shape')
    return choices


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "ais_bench", description="Runs an offline model on files, and times it."
    )
    flag = parser.add_argument
    flag("--model", "-m", required=True, help="the .om file")
    flag("--input", "-i", help="files, or a folder for each input, with commas between")
    flag("--output", "-o", help="results go into a new folder in this one")
    flag("--output_dirname", help="that folder's name; by default the date and time")
    flag("--outfmt", type=str.upper, choices=["BIN", "NPY", "TXT"], default="BIN")
    flag("--output_batchsize_axis", type=_at_least(0), default=0, help="where to split outputs")
    flag("--pure_data_type", choices=["zero", "random"], default="zero", help="without --input")
    flag("--batchsize", type=_at_least(1), help="for the throughput; by default the first dim")
    flag("--loop", "-l", type=_at_least(1), default=1, help="runs of each batch")
    flag("--warmup_count", type=_at_least(0), default=1, help="runs that are not timed")
    flag("--device", "-d", type=_numbers, default=[0], help="each number is the CPU")
    flag("--dymBatch", type=_at_least(0), default=0, help="a gear of --dynamic_batch_size")
    flag("--dymHW", type=_image_size, help="a gear of --dynamic_image_size, as in 224,224")
    flag("--dymDims", help='a gear of --dynamic_dims, as in "ids:1,64;mask:1,64"')
    flag("--dymShape", help="the same, for free shapes")
    flag("--dymShape_range", type=shape_range, help='times each of "ids:1-4,64~256~64"')
    flag("--auto_set_dymdims_mode", type=_truth, help="take each .npy file's shape as the gear")
    flag("--auto_set_dymshape_mode", type=_truth, help="the same, for free shapes")
    flag("--debug", type=_truth, default=False, help="describe the model")
    flag("--display_all_summary", type=_truth, default=False)
    flag("--outputSize", type=_numbers, help="has no effect: every output fits")
    flag("--run_mode", choices=["array", "files", "tensor", "full"], help="has no effect")
    flag("--acl_json_path", help="must exist, and has no effect")
    flag("--profiler", type=_truth, help="refused")
    flag("--dump", type=_truth, help="refused")
    options = parser.parse_args()
    if options.profiler:
        parser.error("--profiler is for an NPU; omtool profile times each node")
    if options.dump:
        parser.error("--dump is for an NPU; omtool run --dump=FOLDER writes each tensor")
    if options.output_dirname is not None and options.output is None:
        parser.error("--output_dirname needs --output")
    return options
