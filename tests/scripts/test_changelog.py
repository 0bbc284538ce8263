from scripts import changelog

TEXT = """# Changelog

## Unreleased

- Breaks `aclPaint`, `aclGrid` and
  `ge::Op::Run`: call `aclDraw`.
- Breaks `aclWithoutStep`:
- `aclMentioned` is faster.

## 0.2.0

- Breaks `aclOld`: rebuild.

## 0.1.0

- Breaks `aclOlder`: rebuild.
"""
UNRELEASED = {"aclPaint", "aclGrid", "ge::Op::Run"}


def test_only_an_entry_with_an_upgrade_step_declares_a_break():
    assert changelog.broken_names(text=TEXT) == UNRELEASED


def test_a_release_is_broken_by_all_later_ones():
    assert changelog.broken_names("0.1.0", TEXT) == UNRELEASED | {"aclOld"}
