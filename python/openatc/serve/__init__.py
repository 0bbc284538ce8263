"""Serves an offline model over the Open Inference Protocol. It needs the extra `openatc[serve]`.

    python -m openatc.serve net.om

`ServedModel` is the KServe model behind that command, for servers of your own making.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from openatc.serve._model import ServedModel

__all__ = ["ServedModel"]


def __getattr__(name: str) -> Any:
    # KServe reads the command line when it is imported, so `python -m` must get there first.
    if name != "ServedModel":
        raise AttributeError(f"module 'openatc.serve' has no attribute {name!r}")
    try:
        from openatc.serve._model import ServedModel
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}; run: pip install 'openatc[serve]'") from error
    return ServedModel
