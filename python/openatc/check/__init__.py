"""The command `python -m openatc.check`, which compares a model's results and speed."""
