"""An offline model as a KServe model."""

import asyncio
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import kserve
from kserve.errors import InferenceError, InvalidInput, ModelNotReady
from prometheus_client import Gauge

import openatc
from openatc._errors import raise_with_code
from openatc.serve._messages import Response
from openatc.serve._tensors import DATATYPES, to_array

_RUNS = Gauge("openatc_runs", "Runs in progress", ["model_name"])
# Parameters of Triton's extensions. To ignore one would give another answer than was asked for.
_EXTENSIONS = ("classification", "sequence_id", "shared_memory_region")


class TimedOut(InferenceError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"the request took more than the limit of {seconds:g} seconds")


def _describe(port: openatc.Port, role: str) -> dict[str, Any]:
    if port.kind != "tensor" or port.dtype not in DATATYPES:
        raise_with_code(
            "UNSUPPORTED",
            f'{role} "{port.name}"',
            f"the Open Inference Protocol has no type for {port.type}",
            "export the model with plain tensors, or choose other outputs with atc --out_nodes",
        )
    dims = (None,) if port.shape is None else port.shape
    shape = [dim if isinstance(dim, int) else -1 for dim in dims]
    return {"name": port.name, "datatype": DATATYPES[port.dtype], "shape": shape}


def _refuse_extensions(request: kserve.InferRequest) -> None:
    for owner in (request, *request.inputs, *(request.request_outputs or ())):
        for name in _EXTENSIONS:
            if name in (owner.parameters or ()):
                raise InvalidInput(f'this server does not take the parameter "{name}"')


class ServedModel(kserve.Model):
    """Runs `source`, an offline model's path or bytes, which it loads at once as `model`.

    `libraries` hold its custom operators. `concurrency` requests run at once, and `max_queue` more
    may wait. A run stops after `timeout` seconds, its wait included, or when its task is cancelled.
    `load_options` are those of `openatc.Model`.
    """

    def __init__(
        self,
        name: str,
        source: str | os.PathLike[str] | bytes,
        *,
        libraries: Iterable[str | os.PathLike[str]] = (),
        timeout: float = 60,
        concurrency: int = 4,
        max_queue: int = 64,
        **load_options: Any,
    ) -> None:
        super().__init__(name)
        for library in libraries:
            openatc.plugin_manager.load_library(library)
        self.model = openatc.Model(source, **load_options)
        self.timeout = timeout
        self._inputs = [_describe(port, "input") for port in self.model.inputs]
        self._outputs = [_describe(port, "output") for port in self.model.outputs]
        self._workers = ThreadPoolExecutor(concurrency, "openatc-serve")
        # Requests wait here: the executor's queue would keep the data of those that gave up.
        self._turns = asyncio.Semaphore(concurrency)
        self._room = concurrency + max_queue
        self.ready = True

    def get_input_types(self) -> list[dict[str, Any]]:
        return self._inputs

    def get_output_types(self) -> list[dict[str, Any]]:
        return self._outputs

    async def predict(
        self, payload: Any, headers: Any = None, response_headers: Any = None
    ) -> kserve.InferResponse:
        if not isinstance(payload, kserve.InferRequest):
            raise InvalidInput(f"use the Open Inference Protocol: /v2/models/{self.name}/infer")
        if self._room == 0:
            raise ModelNotReady(self.name, "Its queue is full; try again later.")
        self._room -= 1
        try:
            return await asyncio.wait_for(self._run_in_turn(payload), self.timeout)
        except asyncio.TimeoutError:
            raise TimedOut(self.timeout) from None
        finally:
            self._room += 1

    async def _run_in_turn(self, request: kserve.InferRequest) -> Response:
        await self._turns.acquire()
        token = openatc.CancelToken()
        run = asyncio.get_running_loop().run_in_executor(self._workers, self._run, request, token)
        # A cancelled run keeps its thread until its node ends, and so it keeps its turn.
        run.add_done_callback(lambda _: self._turns.release())
        try:
            await asyncio.wait([run])
        finally:
            token.cancel()
        result = run.result()
        if isinstance(result, Response):
            return result
        raise result[0](result[1])

    def _run(
        self, request: kserve.InferRequest, token: openatc.CancelToken
    ) -> Response | tuple[type[Exception], str]:
        """Gives a failure as a class and a text, since a traceback would hold on to the tensors."""
        try:
            with _RUNS.labels(self.name).track_inprogress():
                return self._answer(request, token)
        except (InvalidInput, openatc.InvalidError, UnicodeEncodeError) as error:
            return InvalidInput, str(error)
        except (openatc.Error, MemoryError) as error:
            return InferenceError, str(error) or "out of memory"

    def _answer(self, request: kserve.InferRequest, token: openatc.CancelToken) -> Response:
        _refuse_extensions(request)
        inputs = {}
        for tensor in request.inputs:
            if tensor.name in inputs:
                raise InvalidInput(f'input "{tensor.name}" is given twice')
            inputs[tensor.name] = to_array(tensor)
        chosen = list(dict.fromkeys(output.name for output in request.request_outputs or ()))
        arrays = self.model.run(inputs, outputs=chosen or None, cancel=token)
        names = chosen or [port.name for port in self.model.outputs]
        outputs = [
            kserve.InferOutput(name, list(array.shape), DATATYPES[array.dtype], array)
            for name, array in zip(names, arrays, strict=True)
            if array is not None
        ]
        return Response(request, outputs)
