import pytest

from scripts import links, lint

GUIDE = """# Guide
## C and C++
## The `--copy` [flag](../README.md)
## Notes
## Notes
```sh
# a comment
```
"""


def check(root, text):
    (root / "docs").mkdir(parents=True)
    (root / "docs/guide.md").write_text(GUIDE)
    (root / "docs/a chart.svg").touch()
    (root.parent / "outside.md").touch()
    (root / "README.md").write_text(f"# Top\n\n{text}\n")
    return links.violations([root / "README.md", root / "docs/guide.md"], root)


@pytest.mark.parametrize(
    "text",
    [
        "[a](docs) [b](docs/guide.md) [c](/docs/guide.md) ![d](docs/a%20chart.svg) [e](#top)",
        "[a](docs/guide.md#c-and-c) [b](docs/guide.md#the---copy-flag) [c](docs/guide.md#notes-1)",
        "[a](https://example.com/gone.md#gone)",
        "`[a](gone.md)`\n\n```\n[b](gone.md)\n```",
    ],
)
def test_live_links_pass(tmp_path, text):
    assert check(tmp_path / "project", text) == []


@pytest.mark.parametrize(
    ("text", "line", "link"),
    [
        ("[a](gone.md)", 3, "gone.md"),
        ("![a](gone.png)", 3, "gone.png"),
        ("[a](../outside.md)", 3, "../outside.md"),
        ("[a](#gone)", 3, "#gone"),
        ("[a](docs/guide.md#notes-2)", 3, "docs/guide.md#notes-2"),
        ("[a](docs/guide.md#a-comment)", 3, "docs/guide.md#a-comment"),
        ("[a][b]\n\n[b]: gone.md", 3, "gone.md"),
        ("| Page |\n|---|\n| [a](gone.md) |", 5, "gone.md"),
    ],
)
def test_a_dead_link_is_named_with_its_line(tmp_path, text, line, link):
    (message,) = check(tmp_path / "project", text)
    assert message.startswith(f"README.md:{line}: the link to {link} is dead")


def test_lint_fails_on_a_dead_link(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(lint, "ROOT", tmp_path)
    (tmp_path / "README.md").write_text("[a](gone.md)")
    assert not lint.check([tmp_path / "README.md"])
    assert "lint of 1 files: failed in links" in capsys.readouterr().out
