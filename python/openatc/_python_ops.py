"""Makes the operators that this process registers known to the library."""

import atexit
import os

from openatc import _core
from openatc._operator_files import load_files, modules
from openatc._operator_host import answer
from openatc._operators import listeners, operator

__all__ = ["load_operators", "loaded_operator_files", "operator"]

_core.open_python_host(answer)
atexit.register(_core.close_python_host)
listeners.append(_core.publish_python_operators)


def load_operators(*files: str | os.PathLike[str]) -> None:
    """Imports Python files of operators into this process. One runs again only if it has changed.

    They may use `openatc.operator`, or the decorators of `horizon_nn.custom.op_registration`.
    """
    load_files([os.fspath(file) for file in files])


def loaded_operator_files() -> list[str]:
    """The real paths of the files that `load_operators` has imported, in order."""
    return list(modules)
