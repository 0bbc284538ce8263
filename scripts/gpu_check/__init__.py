"""Writes a folder that checks the CUDA examples on a machine that has only a GPU driver."""
