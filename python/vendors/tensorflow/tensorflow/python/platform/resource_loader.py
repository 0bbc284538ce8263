import inspect
import os


def get_path_to_datafile(path: str) -> str:
    """The path, taken from the folder of the file that calls this."""
    return os.path.join(os.path.dirname(inspect.stack(0)[1].filename), path)
