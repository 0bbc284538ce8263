"""Ascend's `ais_bench`: runs an offline model on files, and times it."""
