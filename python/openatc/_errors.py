"""Exceptions, warnings and notes, with the text that the command line prints."""

import logging
import warnings
from typing import NoReturn


class Error(Exception):
    """Base of all errors. `code` is a name such as "PARAM_INVALID"."""

    code = "INTERNAL_ERROR"
    place = ""
    cause = ""
    fix = ""


class InvalidError(Error, ValueError):
    """A bad model, flag or input."""


class UnsupportedError(Error, NotImplementedError):
    """Valid, but not something that OpenATC does."""


class NotFoundError(Error, FileNotFoundError):
    """A file or an operator's library is missing."""


class CorruptFileError(Error):
    """A model file is cut short or altered."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class PluginError(Error):
    """A plugin failed or broke its contract."""


class OutOfMemoryError(Error, MemoryError):
    """The work does not fit in memory."""


class CancelledError(Error):
    """A run was stopped by its CancelToken."""


class ModelWarning(UserWarning):
    """Something about a model or a package that does not stop the work."""


_CLASSES: dict[str, type[Error]] = {
    "PARAM_INVALID": InvalidError,
    "UNSUPPORTED": UnsupportedError,
    "NOT_FOUND": NotFoundError,
    "CORRUPT_FILE": CorruptFileError,
    "IO_ERROR": FileError,
    "PLUGIN_FAILED": PluginError,
    "OUT_OF_MEMORY": OutOfMemoryError,
    "CANCELLED": CancelledError,
}


def raise_error(code: str, message: str, place: str, cause: str, fix: str) -> NoReturn:
    error = _CLASSES.get(code, Error)(message)
    error.code, error.place, error.cause, error.fix = code, place, cause, fix
    try:
        raise error
    finally:
        del error  # A cycle through this frame would keep the callers' arrays until a collection.


def raise_with_code(code: str, place: str, cause: str, fix: str) -> NoReturn:
    message = f"error: {place} [{code}]\n  cause: {cause}\n  fix:   {fix}"
    raise_error(code, message, place, cause, fix)


def raise_invalid(place: str, cause: str, fix: str) -> NoReturn:
    raise_with_code("PARAM_INVALID", place, cause, fix)


def warn(text: str) -> None:
    warnings.warn(text, ModelWarning, stacklevel=3)


def note(text: str) -> None:
    logging.getLogger("openatc").info("%s", text)
