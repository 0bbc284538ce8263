"""The flags that build a plugin. From C++17 on they choose DALI's current interface."""

from openatc.sysconfig import get_include_dir, get_lib_dir

__all__ = [
    "get_compile_flags",
    "get_include_dir",
    "get_include_flags",
    "get_lib_dir",
    "get_link_flags",
]


def get_include_flags() -> list[str]:
    return [f"-I{get_include_dir()}"]


def get_compile_flags() -> list[str]:
    return [*get_include_flags(), "-DOPENATC_DALI_CURRENT"]


def get_link_flags() -> list[str]:
    return [f"-L{get_lib_dir()}", "-ldali"]
