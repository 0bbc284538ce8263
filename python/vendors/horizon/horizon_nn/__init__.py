"""Horizon's `horizon_nn`. The import below puts the stand-in in this module's place."""

import openatc.horizon  # noqa: F401
