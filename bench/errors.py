"""The one kind of failure that the benchmark reports and survives."""


class BenchError(Exception):
    """A network or an engine failed. The others can still be measured."""
