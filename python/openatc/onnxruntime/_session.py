"""InferenceSession."""

import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import openatc
from openatc._values import Port
from openatc.onnxruntime import _errors, _ports
from openatc.onnxruntime._binding import IOBinding
from openatc.onnxruntime._environment import CPU
from openatc.onnxruntime._options import DATA_FOLDER, RunOptions, SessionOptions
from openatc.onnxruntime._ports import NodeArg
from openatc.onnxruntime._source import Source
from openatc.onnxruntime._value import OrtValue
from openatc.onnxruntime._variants import Variants

Providers = Sequence[str | tuple[str, dict[Any, Any]]]
_NO_VERSION = 2**63 - 1
_MOST_ASYNC_RUNS = 4


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def _check_providers(providers: Providers | None) -> None:
    """Where it cannot follow the list, ONNX Runtime too goes on with the CPU."""
    for each in [providers] if isinstance(providers, str) else providers or ():
        name = each if isinstance(each, str) else each[0]
        if name != CPU:
            warnings.warn(
                f"Specified provider '{name}' is not in available provider names."
                f"Available providers: '{CPU}'",
                stacklevel=3,
            )


def _convert(value: Any, port: Port) -> Any:
    """A list takes the input's type even where that loses digits, as in ONNX Runtime."""
    if isinstance(value, OrtValue):
        return value._value
    if isinstance(value, list) and port.kind == "tensor":
        try:
            return np.array(value, port.dtype)
        except (ValueError, TypeError, OverflowError) as error:
            message = f'Could not create tensor from the list for input "{port.name}": {error}'
            raise RuntimeError(message) from error
    return value


class InferenceSession:
    """Compiles the model, or loads what an earlier session compiled. Threads may share it."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"Unable to load from type '{type(path_or_bytes)}'")
        options = self._sess_options = sess_options or SessionOptions()
        if not isinstance(options, SessionOptions):
            raise TypeError(f"sess_options is a {type(options)}, not a {SessionOptions}")
        _check_providers(providers)
        if options.optimized_model_filepath:
            _errors.refuse("optimized_model_filepath", "leave it out: models are cached anyway")
        if kwargs.get("read_config_from_model") or os.getenv("ORT_LOAD_CONFIG_FROM_MODEL") == "1":
            _errors.refuse("options that are read from the model", "set them in SessionOptions")
        if options.enable_profiling:
            warnings.warn("OpenATC writes no profile here; use omtool for one", stacklevel=2)
        given = path_or_bytes if isinstance(path_or_bytes, bytes) else os.fsdecode(path_or_bytes)
        self._model_path = given if isinstance(given, str) else None
        self._model_bytes = given if isinstance(given, bytes) else None

        source = Source(given, options._entries.get(DATA_FOLDER))
        rows = [*source.inputs, *source.overridable]
        inputs = {row[0]: _ports.read_port(row, options) for row in rows}
        fixed = {row[0] for row in rows if inputs[row[0]] != _ports.read_port(row)}
        self._variants = Variants(source, inputs, fixed, max(options.intra_op_num_threads, 0))
        model = self._variants.model((), {})

        self._ports = {port.name: port for port in model.inputs}
        self._required = [port.name for port in model.inputs if not port.is_optional]
        self._overridable = [row[0] for row in source.overridable]
        self._scalars = [name for name, port in inputs.items() if port.shape == ()]
        self._output_names = [port.name for port in model.outputs]
        self._input_args = {
            name: NodeArg(name, text or _ports.type_text(self._ports.get(name)), shape or ())
            for name, text, shape in inputs.values()
        }
        dim_names = {dim for port in inputs.values() for dim in port.shape or ()}
        self._output_args = [
            _ports.describe(_ports.read_port(row), port, dim_names, bool(source.overridable))
            for row, port in zip(source.outputs, model.outputs, strict=True)
        ]
        about = model.description
        self._metadata = ModelMetadata(
            about.producer_name,
            about.graph_name,
            about.domain,
            about.doc_string,
            about.graph_doc_string,
            about.model_version if source.has_version else _NO_VERSION,
            model.metadata,
        )
        self._pools: dict[int, Any] = {}  # by process, since threads do not survive a fork

    def get_inputs(self) -> list[NodeArg]:
        return [self._input_args[name] for name in self._ports]

    def get_outputs(self) -> list[NodeArg]:
        return list(self._output_args)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [self._input_args[name] for name in self._overridable]

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Any] | None = None
    ) -> None:
        _check_providers(providers)

    def disable_fallback(self) -> None:
        """There is only one provider."""

    def enable_fallback(self) -> None:
        """There is only one provider."""

    def end_profiling(self) -> str:
        """No profile is written, so it has no name."""
        return ""

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Computes the named outputs, or all of them for None."""
        chosen = self._choose(output_names)
        feeds = self._read_feeds(input_feed)
        fed = tuple(name for name in self._overridable if name in feeds)
        ranks = {name: rank for name in self._scalars if (rank := np.ndim(feeds.get(name, 0)))}
        model = self._variants.model(fed, ranks)
        if fed:
            feeds = {port.name: _convert(feeds.get(port.name), port) for port in model.inputs}
        token = None if run_options is None else run_options._token
        try:
            try:
                results = model.run(feeds, outputs=chosen, cancel=token)
            except openatc.InvalidError as error:
                if not error.place.startswith("input "):
                    raise
                separated = self._variants.separate_dims(fed, ranks, feeds)
                if separated is model:
                    raise
                results = separated.run(feeds, outputs=chosen, cancel=token)
        except openatc.CancelledError as error:
            message = "Exiting due to terminate flag being set to true."
            raise _errors.make(_errors.Fail, message) from error
        except openatc.Error as error:
            kind = _errors.InvalidArgument if error.place.startswith("input ") else _errors.Fail
            raise _errors.make(kind, error) from error
        if chosen is None or output_names is None or len(chosen) == len(output_names):
            return results
        return [results[chosen.index(name)] for name in output_names]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback(outputs, user_data, error)`; the error is "" if none."""
        from concurrent.futures import ThreadPoolExecutor

        self._require_inputs(input_feed)
        names, feeds = list(output_names or ()), dict(input_feed)

        def work() -> None:
            try:
                results, problem = self.run(names, feeds, run_options), ""
            except Exception as error:
                results, problem = [], str(error)
            try:
                callback(results, user_data, problem)
            except Exception as error:
                sys.excepthook(type(error), error, error.__traceback__)

        if os.getpid() not in self._pools:
            self._pools[os.getpid()] = ThreadPoolExecutor(_MOST_ASYNC_RUNS)
        self._pools[os.getpid()].submit(work)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        try:
            iobinding._fill(lambda names, feeds: self.run(names, feeds, run_options))
        except (_errors.Fail, _errors.InvalidArgument, ValueError) as error:
            raise RuntimeError(f"Error in execution: {error}") from error

    def _choose(self, names: Sequence[str] | None) -> list[str] | None:
        """Each name once, or None for all outputs in their order."""
        if isinstance(names, str):
            raise TypeError(f"output_names is a list, such as [{names!r}]")
        chosen = [] if names is None else list(names)
        if not chosen or chosen == self._output_names:
            return None
        for name in chosen:
            if name not in self._output_names:
                raise _errors.make(_errors.InvalidArgument, f"Invalid output name:{name}")
        return list(dict.fromkeys(chosen))

    def _require_inputs(self, given: Mapping[str, Any]) -> None:
        if isinstance(given, list | tuple | np.ndarray):
            raise TypeError(f"input_feed is a dict, with the keys {self._required}")
        if missing := [name for name in self._required if name not in given]:
            raise ValueError(
                f"Required inputs ({missing}) are missing from input feed ({list(given)})."
            )

    def _read_feeds(self, given: Mapping[str, Any]) -> dict[str, Any]:
        self._require_inputs(given)
        feeds = {}
        for name, value in given.items():
            if value is None:
                continue
            if name not in self._input_args:
                raise _errors.make(_errors.InvalidArgument, f"Invalid input name: {name}")
            port = self._ports.get(name)
            feeds[name] = value if port is None else _convert(value, port)
        return feeds
