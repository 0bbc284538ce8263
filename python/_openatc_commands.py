"""The wheel's commands. They stand outside the package, whose import would slow their start."""

import os
import signal
import sys
from functools import partial
from typing import NoReturn


def _become(name: str) -> NoReturn:
    # Not the package that an import would find, since PYTHONPATH may hold another install's.
    program = os.path.join(os.path.dirname(__file__), "openatc", "bin", name)
    if not os.path.exists(program):
        sys.exit(f"error: {program} is missing\n  fix:   install the openatc package again")
    # Python operators need this environment's packages.
    os.environ.setdefault("OPENATC_PYTHON", sys.executable)
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])


atc = partial(_become, "atc")
hb_mapper = partial(_become, "hb_mapper")
omtool = partial(_become, "omtool")
opptool = partial(_become, "opptool")
