"""ONNX Runtime's exceptions."""

from typing import NoReturn, TypeVar


class Fail(Exception): ...


class InvalidArgument(Exception): ...


class NoSuchFile(Exception): ...


class RuntimeException(Exception): ...


class InvalidProtobuf(Exception): ...


class NotImplemented(Exception): ...


class InvalidGraph(Exception): ...


# The rest are never raised, but programs name them.
class NoModel(Exception): ...


class EngineError(Exception): ...


class ModelLoaded(Exception): ...


class EPFail(Exception): ...


class ModelLoadCanceled(Exception): ...


class ModelRequiresCompilation(Exception): ...


class NotFound(Exception): ...


class DeviceReset(Exception): ...


_STATUS: dict[type, str] = {
    Fail: "1 : FAIL",
    InvalidArgument: "2 : INVALID_ARGUMENT",
    NoSuchFile: "3 : NO_SUCHFILE",
    RuntimeException: "6 : RUNTIME_EXCEPTION",
    InvalidProtobuf: "7 : INVALID_PROTOBUF",
    NotImplemented: "9 : NOT_IMPLEMENTED",
    InvalidGraph: "10 : INVALID_GRAPH",
}
_Kind = TypeVar("_Kind", bound=Exception)


def make(kind: type[_Kind], message: object) -> _Kind:
    return kind(f"[ONNXRuntimeError] : {_STATUS[kind]} : {message}")


def refuse(what: str, remedy: str) -> NoReturn:
    raise make(NotImplemented, f"OpenATC does not honour {what}; {remedy}")
