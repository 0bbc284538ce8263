"""KServe's inference call in each protocol, with limits, and an end for abandoned requests."""

import asyncio
import json
import logging
from typing import Any, NamedTuple

from fastapi import Request, Response
from grpc import StatusCode
from kserve.errors import InferenceError, InvalidInput, ModelNotFound, ModelNotReady
from kserve.protocol.dataplane import DataPlane
from kserve.protocol.grpc.servicer import InferenceServicer
from prometheus_client import Counter
from starlette.requests import ClientDisconnect

from openatc.serve import _messages
from openatc.serve._model import TimedOut

_JSON_LENGTH = "inference-header-content-length"
_REQUESTS = Counter("openatc_requests", "Inference requests", ["protocol", "outcome"])


class _TooLarge(InvalidInput):
    def __init__(self, limit: int) -> None:
        super().__init__(f"the request is larger than the limit of {limit} bytes")


class _Outcome(NamedTuple):
    name: str
    http: int
    grpc: StatusCode


_FAILED = _Outcome("failed", 500, StatusCode.INTERNAL)
_OUTCOMES: dict[type, _Outcome] = {
    InvalidInput: _Outcome("invalid", 400, StatusCode.INVALID_ARGUMENT),
    ModelNotFound: _Outcome("not_found", 404, StatusCode.NOT_FOUND),
    _TooLarge: _Outcome("too_large", 413, StatusCode.RESOURCE_EXHAUSTED),
    ClientDisconnect: _Outcome("abandoned", 499, StatusCode.CANCELLED),
    InferenceError: _FAILED,
    ModelNotReady: _Outcome("busy", 503, StatusCode.UNAVAILABLE),
    TimedOut: _Outcome("timed_out", 504, StatusCode.DEADLINE_EXCEEDED),
}


def _judge(error: Exception, protocol: str) -> tuple[_Outcome, str]:
    outcome = _OUTCOMES.get(type(error), _FAILED)
    _REQUESTS.labels(protocol, outcome.name).inc()
    if outcome is _FAILED:
        is_expected = type(error) in _OUTCOMES
        logging.getLogger("openatc").error("%s", error, exc_info=not is_expected)
    # These lead back to the error through its task, and that cycle would keep the request's data.
    error.__traceback__ = error.__context__ = error.__cause__ = None
    # The text may quote the request, and gRPC drops a status of over 8 KB.
    return outcome, str(error).encode(errors="replace")[:2000].decode(errors="ignore")


def _refuse_version(version: str | None) -> None:
    if version:
        raise InvalidInput("models have no versions here; leave the version out")


class HttpInference:
    def __init__(self, plane: DataPlane, max_bytes: int, timeout: float) -> None:
        self._plane, self._max_bytes, self._timeout = plane, max_bytes, timeout

    async def infer(self, request: Request) -> Response:
        try:
            response = await asyncio.wait_for(self._answer(request), self._timeout)
        except Exception as error:
            is_late = isinstance(error, asyncio.TimeoutError)
            outcome, text = _judge(TimedOut(self._timeout) if is_late else error, "http")
            # Otherwise the connection stays, so that a client that is still sending gets the error.
            headers = {"connection": "close"} if outcome is _OUTCOMES[TimedOut] else {}
            return Response(json.dumps({"error": text}), outcome.http, headers, "application/json")
        _REQUESTS.labels("http", "ok").inc()
        return response

    async def _read(self, request: Request) -> bytearray:
        if int(request.headers.get("content-length", 0)) > self._max_bytes:
            raise _TooLarge(self._max_bytes)
        if request.headers.get("content-encoding", "identity") != "identity":
            raise InvalidInput("this server takes no Content-Encoding; send the request as it is")
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self._max_bytes:
                raise _TooLarge(self._max_bytes)
        return body

    async def _answer(self, request: Request) -> Response:
        _refuse_version(request.path_params.get("version"))
        body = await self._read(request)
        work = asyncio.ensure_future(self._run(request, body))
        # Once the body has been read, the only message left is that the client has gone.
        gone = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                raise ClientDisconnect
            return work.result()
        finally:
            work.cancel()
            gone.cancel()

    async def _run(self, request: Request, body: bytearray) -> Response:
        name, headers = request.path_params["name"], dict(request.headers)
        payload = _messages.from_http(name, body, headers.get(_JSON_LENGTH))
        response, _ = await self._plane.infer(name, payload, headers)
        content, json_length = response.to_rest()
        if json_length is None:
            return Response(json.dumps(content), media_type="application/json")
        return Response(content, 200, {_JSON_LENGTH: str(json_length)}, "application/octet-stream")


class GrpcInference(InferenceServicer):
    """gRPC itself limits the size, and cancels the task of an abandoned call."""

    async def ModelInfer(self, request: Any, context: Any) -> Any:
        try:
            _refuse_version(request.model_version)
            self.validate_grpc_request(request)
            payload = _messages.from_grpc(request)
            headers = dict(context.invocation_metadata() or ())
            response, _ = await self._data_plane.infer(request.model_name, payload, headers)
            message = response.to_grpc()
        except asyncio.CancelledError:
            _judge(ClientDisconnect(), "grpc")
            raise
        except Exception as error:
            outcome, text = _judge(error, "grpc")
            context.set_code(outcome.grpc)
            context.set_details(text)
            return None
        _REQUESTS.labels("grpc", "ok").inc()
        return message
