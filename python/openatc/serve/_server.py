"""Starts KServe's HTTP and gRPC services on one given address.

Its ModelServer takes no address, and listens on all interfaces.
"""

import logging
import signal
import socket
from typing import Any, NoReturn

import grpc
import uvloop
from fastapi import FastAPI
from grpc_interceptor.exceptions import Unimplemented
from kserve import ModelRepository
from kserve.constants.constants import FASTAPI_APP_IMPORT_STRING
from kserve.protocol.dataplane import DataPlane
from kserve.protocol.grpc.grpc_predict_v2_pb2_grpc import add_GRPCInferenceServiceServicer_to_server
from kserve.protocol.grpc.interceptors import ExceptionToStatusInterceptor
from kserve.protocol.rest.server import RESTServer, metrics_handler
from kserve.protocol.rest.v2_endpoints import register_v2_endpoints

import openatc
from openatc._errors import raise_with_code
from openatc.serve._endpoints import GrpcInference, HttpInference
from openatc.serve._model import ServedModel

_GRACE_SECONDS = 30


class _Plane(DataPlane):
    def metadata(self) -> dict[str, Any]:
        version = openatc.__version__
        return {"name": "openatc", "version": version, "extensions": ["binary_tensor_data"]}

    async def model_metadata(self, model_name: str) -> dict[str, Any]:
        return {**await super().model_metadata(model_name), "platform": "openatc_om"}


class _FixedRepository:
    """In place of KServe's extension, with which any client could unload the model."""

    def __init__(self, error: type[Exception]) -> None:
        self._error = error

    async def load(self, model_name: str) -> NoReturn:
        raise self._error("this server neither loads nor unloads models; restart it")

    unload = load


class _HttpServer(RESTServer):
    def __init__(self, plane: DataPlane, inference: HttpInference, listener: socket.socket) -> None:
        host, port = listener.getsockname()[:2]
        repository = _FixedRepository(NotImplementedError)
        super().__init__(
            FASTAPI_APP_IMPORT_STRING, plane, repository, port, grace_period=_GRACE_SECONDS
        )
        self.config.host = host
        self._inference, self._listener = inference, listener

    def _register_endpoints(self, app: FastAPI) -> None:
        # The first route that matches wins. KServe's other protocols read bodies of any size.
        for path in ("/v2/models/{name}/infer", "/v2/models/{name}/versions/{version}/infer"):
            app.add_route(path, self._inference.infer, methods=["POST"])
        app.add_route("/metrics", metrics_handler)
        register_v2_endpoints(app, self.dataplane, self.model_repository_extension)

    def _add_middlewares(self, app: FastAPI) -> None:
        """KServe's only log each request's time, which the metrics have."""

    async def start(self) -> None:
        self.create_application()
        await self._server.serve(sockets=[self._listener])

    def stop(self, *_: object) -> None:
        self._server.should_exit = True


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _cannot_listen(host: str, port: int, cause: str, flag: str) -> NoReturn:
    raise_with_code(
        "IO_ERROR", _address(host, port), f"cannot listen: {cause}", f"give another {flag}"
    )


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        _cannot_listen(host, port, str(error), "--host or --port")


async def _serve(model: ServedModel, listener: socket.socket, grpc_port: int, limit: int) -> None:
    models = ModelRepository()
    models.update(model)
    plane = _Plane(models)
    host, port = listener.getsockname()[:2]
    http = _HttpServer(plane, HttpInference(plane, limit, model.timeout), listener)
    # Without the second option, two servers would share a port and each get some of the calls.
    options = [("grpc.max_receive_message_length", limit), ("grpc.so_reuseport", 0)]
    rpc = grpc.aio.server(interceptors=[ExceptionToStatusInterceptor()], options=options)
    servicer = GrpcInference(plane, _FixedRepository(Unimplemented))
    add_GRPCInferenceServiceServicer_to_server(servicer, rpc)
    try:
        grpc_port = rpc.add_insecure_port(_address(host, grpc_port))
    except RuntimeError:
        _cannot_listen(host, grpc_port, "the port is taken or forbidden", "--grpc_port")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, http.stop)
    await rpc.start()
    addresses = f"HTTP on {_address(host, port)}, gRPC on {_address(host, grpc_port)}"
    print(f'serving "{model.name}": {addresses}', flush=True)
    try:
        await http.start()
    finally:
        await rpc.stop(_GRACE_SECONDS)


def serve(model: ServedModel, host: str, port: int, grpc_port: int, max_bytes: int) -> None:
    """Returns after SIGINT or SIGTERM, once the requests in progress have their answers."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    # KServe logs a traceback for each client's mistake.
    logging.getLogger("kserve").setLevel(logging.CRITICAL)
    with _listen(host, port) as listener:
        uvloop.run(_serve(model, listener, grpc_port, max_bytes))
