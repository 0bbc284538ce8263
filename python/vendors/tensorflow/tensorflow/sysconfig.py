"""The flags that build a custom operator against OpenATC."""

from openatc.sysconfig import get_include_dir as get_include
from openatc.sysconfig import get_lib_dir as get_lib
from openatc.sysconfig import get_link_flags

__all__ = ["get_compile_flags", "get_include", "get_lib", "get_link_flags"]


def get_compile_flags() -> list[str]:
    return [f"-I{get_include()}"]
