"""Compares the binary interface of the build with the recorded one, or records it.

The interface is what a program or plugin that is already built relies on. It is a set of facts, one
a line: the public symbols, the types of C functions, and the layouts, virtual functions and
enumerators of the types that it shares with the library. A recorded fact that no longer holds is a
break, which is allowed only if CHANGELOG.md names it. A new fact is no break.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from pathlib import Path

from scripts import changelog
from scripts.sources import BUILD, ROOT

BASELINE = ROOT / "cmake/abi_baseline.txt"

# Not openatc::, whose classes are inline over the C interface and never reach the library.
_PUBLIC_NAME = re.compile(
    r"(ge|gert|domi|aicpu)::|acl|ACL_|hb[A-Z]|HB_|openatc_|OPENATC_|OpenAtc|TF_"
)
_FUNCTION_PREFIX = "type_of_"
_ENTRY = re.compile(r" <(\d+)><(\w+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)")
_ATTRIBUTE = re.compile(r" +<\w+> +DW_AT_(\w+) *: (?:\([^)]*(?:string|offset)[^)]*\): )?(.*)")
_RECORDS = ("structure_type", "class_type", "union_type")
_DECORATIONS = {"pointer_type": "*", "reference_type": "&", "rvalue_reference_type": "&&"}


@dataclass
class Entry:
    """One node of the debugging information."""

    tag: str
    scope: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Entry"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")

    @property
    def full_name(self) -> str:
        # `typedef enum {...} name` has its name only in the mangled form.
        mangled = re.fullmatch(r"\d+(\w+)", self.attributes.get("linkage_name", ""))
        return self.scope + (self.name or (mangled[1] if mangled else ""))

    def tagged(self, *tags: str) -> list["Entry"]:
        return [child for child in self.children if child.tag in tags]


class DebugInfo:
    def __init__(self, object_file: Path) -> None:
        self.entries: dict[int, Entry] = {}
        parents: list[Entry] = []
        for line in _output("readelf", "--debug-dump=info", object_file).splitlines():
            if attribute := _ATTRIBUTE.match(line):
                parents[-1].attributes[attribute[1]] = attribute[2].strip()
            elif start := _ENTRY.match(line):
                del parents[int(start[1]) :]
                entry = self.entries[int(start[2], 16)] = Entry(start[3])
                if len(parents) > 1:
                    entry.scope = parents[-1].full_name + "::"
                    parents[-1].children.append(entry)
                parents.append(entry)

    def _target(self, entry: Entry) -> Entry | None:
        reference = entry.attributes.get("type")
        return self.entries[int(reference.strip("<>"), 16)] if reference else None

    def type_of(self, entry: Entry) -> str:
        """Without typedefs, qualifiers and template arguments, whose spelling can change."""
        target = self._target(entry)
        if target is None:
            return "void"
        if target.tag in _DECORATIONS:
            return self.type_of(target) + _DECORATIONS[target.tag]
        if target.tag == "array_type":
            bounds = [child.attributes.get("upper_bound", "-1") for child in target.children]
            return self.type_of(target) + "".join(f"[{int(bound, 0) + 1}]" for bound in bounds)
        if target.tag == "subroutine_type":
            return self.signature(target)
        if target.tag in ("typedef", "const_type", "volatile_type"):
            return self.type_of(target)
        return target.full_name.split("<")[0]

    def signature(self, function: Entry) -> str:
        parameters = map(self.type_of, function.tagged("formal_parameter"))
        return f"{self.type_of(function)}({', '.join(parameters)})"

    def _record_facts(self, record: Entry) -> Iterator[str]:
        name = record.full_name
        virtuals = [f for f in record.tagged("subprogram") if "virtuality" in f.attributes]
        members = record.tagged("member", "inheritance")
        # Callers state the size of some structures, and see a port only through our pointer.
        if name != "openatc_port" and not any(member.name == "struct_size" for member in members):
            size = record.attributes["byte_size"]
            # Plugins derive from these classes, so even one more virtual function is a break.
            yield f"type {name}: {size} bytes, {len(virtuals)} virtual functions"
        for member in members:
            if offset := member.attributes.get("data_member_location"):
                label, kind = member.name or "(base)", self.type_of(member)
                # A private member's name may change, and so may that of an internal type.
                if label.endswith("_"):
                    label, kind = f"(private {offset})", re.sub(r"^openatc::.*\*", "void*", kind)
                yield f"member {name}::{label}: {kind} at {offset}"
        for function in virtuals:
            slot = re.search(r"constu: (\d+)", function.attributes.get("vtable_elem_location", ""))
            place = f" in slot {slot[1]}" if slot else ""
            yield f"virtual {name}::{function.name}: {self.signature(function)}{place}"

    def facts(self) -> Iterator[str]:
        for entry in self.entries.values():
            name = entry.full_name
            if entry.tag == "variable" and name.startswith(_FUNCTION_PREFIX):
                yield f"function {name.removeprefix(_FUNCTION_PREFIX)}: {self.type_of(entry)[:-1]}"
            elif entry.tag == "enumerator":
                name = name.removeprefix("::")
                if _PUBLIC_NAME.match(name) and "<" not in name:
                    yield f"value {name}: {int(entry.attributes['const_value'], 0)}"
            elif not _PUBLIC_NAME.match(name) or "<" in name or "byte_size" not in entry.attributes:
                continue
            elif entry.tag == "enumeration_type" and not name.endswith("::"):
                yield f"type {name}: {entry.attributes['byte_size']} bytes"
            elif entry.tag in _RECORDS and not name.endswith("::"):
                yield from self._record_facts(entry)


def _output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def _symbols(library: Path) -> Iterator[str]:
    """The public ones, without the weak: a program has its own copy of what is inline."""
    for line in _output("nm", "-D", "--defined-only", library).splitlines():
        _, kind, symbol = line.split()
        name, _, version = symbol.partition("@@")
        if version == "OPENATC_1" and kind in "TDBR":
            yield name


def _header_facts(include: Path, symbols: set[str]) -> Iterator[str]:
    # The operator classes, these two adapters and tensorflow/core are all inline.
    left_out = {"ops", "dali", "itex", "core"}
    headers = sorted(include.rglob("*.h"))
    headers = [path for path in headers if left_out.isdisjoint(path.relative_to(include).parts)]
    symbols = {re.sub("^openatc_TF_", "TF_", name) for name in symbols}  # as they are declared
    words = {word for path in headers for word in re.findall(r"\w+", path.read_text())}
    lines = [f'#include "{path}"' for path in headers]
    lines += [f"decltype(&{name}) {_FUNCTION_PREFIX}{name};" for name in sorted(symbols & words)]
    every_type = ["-g", "-fno-eliminate-unused-debug-types", "-femit-class-debug-always"]
    with tempfile.TemporaryDirectory() as folder:
        source, object_file = Path(folder, "headers.cc"), Path(folder, "headers.o")
        source.write_text("\n".join(lines))
        folders = [f"-I{include}", f"-I{include}/ops"]
        _output("g++", "-std=c++17", "-w", *every_type, *folders, "-c", source, "-o", object_file)
        yield from DebugInfo(object_file).facts()


def describe(prefix: Path) -> set[str]:
    """The facts of an install, or of the build folder."""
    exports = {path.name: set(_symbols(path)) for path in prefix.glob("lib/libopenatc*.so")}
    facts = {f"symbol {name}: {library}" for library, names in exports.items() for name in names}
    return facts.union(_header_facts(prefix / "include", set().union(*exports.values())))


def _is_named(fact: str, names: Set[str]) -> bool:
    """A class's name also stands for its members, and a function's for all its overloads."""
    subject = fact.split(": ")[0].split(" ", 1)[1]
    if subject.startswith("_Z"):
        subject = re.sub(r"^.* (for|to) ", "", _output("c++filt", "--no-params", subject).strip())
    return any(f"{subject}::".startswith(f"{name}::") for name in names)


def breaks(recorded: set[str], current: set[str], allowed: Set[str] = frozenset()) -> list[str]:
    """One message for each recorded fact that no longer holds, but for the `allowed` names."""
    new = dict(fact.split(": ", 1) for fact in current - recorded)
    return [
        f"{fact}, but now {new.get(fact.split(': ')[0], 'gone')}"
        for fact in sorted(recorded - current)
        if not _is_named(fact, allowed)
    ]


def read_baseline() -> set[str]:
    return set(BASELINE.read_text().splitlines())


def main() -> int:
    parser = argparse.ArgumentParser(prog="./build.sh python -m scripts.abi", description=__doc__)
    parser.add_argument("--record", action="store_true", help="make this build the baseline")
    args = parser.parse_args()
    current = describe(BUILD)
    messages = breaks(read_baseline(), current, changelog.broken_names())
    for message in messages:
        print(message)
    if messages:
        print("Undo each break, or give its upgrade step in CHANGELOG.md: see CONTRIBUTING.md.")
        return 1
    if args.record:
        BASELINE.write_text("".join(f"{fact}\n" for fact in sorted(current)))
    return 0


if __name__ == "__main__":
    sys.exit(main())
