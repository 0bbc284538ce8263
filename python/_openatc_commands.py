"""The wheel's commands. They stand outside the package, whose import would slow their start."""

import importlib.util
import os
import signal
import sys
from functools import partial
from typing import NoReturn


def _become(name: str) -> NoReturn:
    package = importlib.util.find_spec("openatc")
    if package is None or package.origin is None:
        sys.exit("error: the openatc package is missing\n  fix:   install it again")
    program = os.path.join(os.path.dirname(package.origin), "bin", name)
    # Python operators need this environment's packages.
    os.environ.setdefault("OPENATC_PYTHON", sys.executable)
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])


atc = partial(_become, "atc")
omtool = partial(_become, "omtool")
opptool = partial(_become, "opptool")
