from typing import Any

# Name, type as text, kind, whether optional, element type, key type, shape.
_Port = tuple[str, str, int, bool, int, int, list[int | str | None] | None]

version: str

def compile(
    flags: list[tuple[bytes, bytes]], model_bytes: bytes | bytearray | memoryview | None
) -> None: ...

class Model:
    def __init__(
        self,
        source: bytes | bytearray | memoryview,
        is_path: bool,
        threads: int,
        verify_checksums: bool,
        copy: bool,
        /,
    ) -> None: ...
    def inputs(self) -> list[_Port]: ...
    def outputs(self) -> list[_Port]: ...
    def threads(self) -> int: ...
    def input_index(self, name: bytes, /) -> int: ...
    def run_arrays(self, given: object) -> list[Any] | None: ...
    def run(self, values: list[Any], /) -> list[Any]: ...
