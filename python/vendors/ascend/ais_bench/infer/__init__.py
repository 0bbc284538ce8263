"""The session, and the command behind `python -m ais_bench`."""
