"""Reads the deliberate breaks that CHANGELOG.md declares.

Such an entry is an upgrade step that starts with the names that break:

    - Breaks `aclPaint` and `ge::Op::Run`: rebuild, and pass the count as a size_t.
"""

import re

from scripts.sources import ROOT

_BREAK = re.compile(r"^- Breaks ((?:`[^`]+`,?\s*(?:and\s+)?)+):[ \n] *\w", re.MULTILINE)


def broken_names(since: str | None = None, text: str | None = None) -> set[str]:
    """The names broken after the release `since`; by default, after the latest release."""
    text = (ROOT / "CHANGELOG.md").read_text() if text is None else text
    names: set[str] = set()
    for section in re.split(r"^## ", text, flags=re.MULTILINE)[1:]:
        version = section.split()[0]
        if version == since or (since is None and version != "Unreleased"):
            break
        for entry in _BREAK.findall(section):
            names.update(re.findall(r"`([^`]+)`", entry))
    return names
