#!/bin/sh
# CANN's projects call Python by the version that CANN came with.
exec "${OPENATC_PYTHON:-python3}" "$@"
