"""ONNX Runtime's functions that concern the whole process."""

import openatc
from openatc.onnxruntime import _errors

CPU = "CPUExecutionProvider"


def get_version_string() -> str:
    """The release of ONNX Runtime whose interface this is, since programs test it for features."""
    return "1.32.0"


def get_build_info() -> str:
    return f"OpenATC {openatc.__version__}"


def get_available_providers() -> list[str]:
    return [CPU]


def get_all_providers() -> list[str]:
    return [CPU]


def get_device() -> str:
    return "CPU"


def set_seed(seed: int) -> None:
    _errors.refuse("set_seed", "give each random node a seed attribute")


def disable_telemetry_events() -> None:
    """There is no telemetry."""


def enable_telemetry_events() -> None:
    """There is no telemetry."""


def set_default_logger_severity(severity: int) -> None:
    """Messages are Python's warnings, and records of the logger "openatc"."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Messages are Python's warnings, and records of the logger "openatc"."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """The CPU needs none."""
