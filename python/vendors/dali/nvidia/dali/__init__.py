"""What builds, loads and calls a DALI plugin. There is no pipeline: operators run at once."""

from typing import NoReturn

import openatc
from nvidia.dali import fn, ops, plugin_manager, sysconfig, types

__all__ = ["fn", "ops", "plugin_manager", "sysconfig", "types"]

# Plugins compare these with the ones that they were built against.
__version__ = f"2.4.0+openatc.{openatc.__version__}"
__cuda_version__ = 0


def __getattr__(name: str) -> NoReturn:
    if name in ("Pipeline", "pipeline", "pipeline_def"):
        raise ImportError(
            f"OpenATC's nvidia.dali has no {name}; call the operator on an array whose first axis "
            "is the batch, as in fn.my_operator(images)"
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
