"""Serves an offline model over the Open Inference Protocol, by HTTP and gRPC."""

import argparse
import re
import sys
from collections.abc import Callable
from pathlib import Path

import openatc


def _within(kind: type, low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = kind(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low} and {high}")
        return value

    return number


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m openatc.serve", description=__doc__, allow_abbrev=False
    )
    port, count = _within(int, 0, 65535), _within(int, 1, 65535)
    add = parser.add_argument
    add("model", metavar="MODEL.om")
    add("--name", help="the model's name in requests; by default, the file's without .om")
    add("--host", default="127.0.0.1", help="the address of both protocols (%(default)s)")
    add("--port", type=port, default=8080, help="of HTTP; 0 takes a free one (%(default)s)")
    add("--grpc_port", type=port, help="by default, the one after --port")
    add("--max_request_mb", type=_within(float, 0.001, 2047), default=64, help="(%(default)s)")
    add("--timeout", type=_within(float, 0.001, 10**6), default=60, help="seconds (%(default)s)")
    add("--concurrency", type=count, default=4, help="runs at once (%(default)s)")
    add("--max_queue", type=port, default=64, help="requests that may wait (%(default)s)")
    add("--threads", type=port, default=0, help="of the model; by default, one for each core")
    add("--library", action="append", default=[], help="custom operators: folder, .so or .py")
    add("--trust_embedded_code", action="store_true", help="run the libraries in the model's file")
    options = parser.parse_args()
    if options.name is None:
        options.name = re.sub(r"[^\w.-]", "_", Path(options.model).stem, flags=re.ASCII)
    elif not re.fullmatch(r"[\w.-]+", options.name, re.ASCII):
        parser.error("--name is part of a URL: use only letters, digits, '_', '.' and '-'")
    if options.grpc_port is None:
        if options.port == 65535:
            parser.error("no port comes after 65535: give --grpc_port")
        options.grpc_port = options.port and options.port + 1
    return options


def main() -> None:
    options = _parse()
    del sys.argv[1:]  # KServe would take them for its own.
    try:
        from openatc.serve._model import ServedModel
        from openatc.serve._server import serve
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}\n  fix:   pip install 'openatc[serve]'")
    try:
        model = ServedModel(
            options.name,
            options.model,
            libraries=options.library,
            timeout=options.timeout,
            concurrency=options.concurrency,
            max_queue=options.max_queue,
            threads=options.threads,
            trust_embedded_code=options.trust_embedded_code,
        )
        max_bytes = int(options.max_request_mb * 2**20)
        serve(model, options.host, options.port, options.grpc_port, max_bytes)
    except openatc.Error as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
