"""Checks that each link between the project's files, and each anchor, leads somewhere.

Links to other sites are not followed, so the check needs no network.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from scripts.sources import ROOT

_MARKDOWN = MarkdownIt("commonmark").enable("table")


def _anchors(page: Path) -> set[str]:
    """As GitHub makes them: "C and C++" is #c-and-c, and a second such heading #c-and-c-1."""
    tokens = _MARKDOWN.parse(page.read_text())
    counts: Counter[str] = Counter()
    for opening, content in zip(tokens, tokens[1:], strict=False):
        if opening.type == "heading_open":
            parts = [
                part for part in content.children or [] if part.type in ("text", "code_inline")
            ]
            title = "".join(part.content for part in parts)
            counts[re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")] += 1
    return {f"{name}-{i}" if i else name for name, count in counts.items() for i in range(count)}


def _links(page: Path) -> Iterator[tuple[int, str]]:
    """The target of each link and image, with the first line of its paragraph or table row."""
    for block in _MARKDOWN.parse(page.read_text()):
        for part in block.children or []:
            if block.map and part.type in ("link_open", "image"):
                yield block.map[0] + 1, str(part.attrs.get("href", part.attrs.get("src")))


def _fault(page: Path, link: str, root: Path) -> str | None:
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return None
    path, anchor = unquote(url.path), unquote(url.fragment)
    folder = root if path.startswith("/") else page.parent
    target = (folder / path.lstrip("/")).resolve() if path else page
    if not target.exists() or not target.is_relative_to(root):
        return "the project has no such file"
    if anchor and target.suffix == ".md" and anchor not in _anchors(target):
        return f"{target.name} has no such heading"
    return None


def violations(pages: list[Path], root: Path = ROOT) -> list[str]:
    return [
        f"{page.relative_to(root)}:{line}: the link to {link} is dead: {fault}"
        for page in pages
        for line, link in _links(page)
        if (fault := _fault(page, link, root))
    ]
