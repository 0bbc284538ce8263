"""Runs Python with the stand-ins for other toolchains' packages, such as `acl` and `nvidia.dali`.

usage: python -m openatc.vendors SCRIPT [ARGS]
       python -m openatc.vendors -m MODULE [ARGS]
       python -m openatc.vendors --path [VENDOR...]    prints their folders, for PYTHONPATH

They are on no search path otherwise, so that they hide no real install. `tensorflow` is added only
where --path names it, since a script may want the real one beside the others.
"""

import os
import sys
from pathlib import Path
from typing import NoReturn

from openatc import sysconfig

__all__ = ["search_path"]


def search_path(*vendors: str) -> str:
    """A value for PYTHONPATH with these vendors' packages, or with all."""
    root = Path(sysconfig.get_prefix(), "share/openatc/vendors")
    known = sorted(os.listdir(root))
    for name in vendors:
        if name not in known:
            raise ValueError(f"there is no vendor {name!r}; choose from {', '.join(known)}")
    usual = [name for name in known if name != "tensorflow"]
    return os.pathsep.join(str(root / name) for name in vendors or usual)


def _become_python(arguments: list[str]) -> NoReturn:
    # Through the environment, so that the script's own child processes find the packages too.
    path = os.pathsep.join(filter(None, [search_path(), os.environ.get("PYTHONPATH")]))
    own = sys.orig_argv[1 : -len(arguments)]
    options = own[:-2] if own[-2:-1] == ["-m"] else own[:-1]
    command = [sys.executable, *options, *arguments]
    os.execve(sys.executable, command, {**os.environ, "PYTHONPATH": path})


def main(arguments: list[str]) -> None:
    match arguments:
        case []:
            sys.exit(__doc__)
        case ["-h" | "--help"]:
            print(__doc__)
        case ["--path", *vendors]:
            try:
                print(search_path(*vendors))
            except ValueError as error:
                sys.exit(f"error: {error}")
        case _:
            _become_python(arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
