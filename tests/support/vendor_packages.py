"""Imports the stand-ins for other toolchains' packages into a test."""

import importlib
import sys

from openatc import vendors


def import_stand_in(vendor, name):
    """Leaves the search path as it was, so that no other test finds a package by accident."""
    folder = vendors.search_path(vendor)
    sys.path.insert(0, folder)
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(folder)
