"""Checks of error reports."""

import contextlib

import pytest

import openatc


@contextlib.contextmanager
def refused(*phrases, code="PARAM_INVALID"):
    """The block fails with this code and a remedy, and the report has each phrase."""
    with pytest.raises(openatc.Error) as caught:
        yield
    report = str(caught.value)
    assert caught.value.code == code, report
    assert caught.value.fix, report
    for phrase in phrases:
        assert phrase in report
