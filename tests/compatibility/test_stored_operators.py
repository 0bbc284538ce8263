"""Each built-in operator still takes the nodes that a release could store."""

import subprocess

import pytest

from scripts.sources import BUILD


def read(text):
    rows = map(str.split, text.splitlines())
    return {name: (int(version), set(facts)) for name, version, *facts in rows}


def breaks(earlier, present):
    found, operators = [], read(present)
    for name, (version, facts) in read(earlier).items():
        new_version, new_facts = operators.get(name, (0, set()))
        if new_version < version:
            found.append(f"{name} is gone, or has a lower version")
            continue
        # A demand may be dropped: what was required becomes optional, perhaps with a default.
        eased = {f"!{fact.split('=')[0]}" for fact in new_facts}
        found += [f"{name} lost {fact}" for fact in sorted(facts - new_facts - eased)]
        found += [f"{name} demands {fact}" for fact in sorted(new_facts - facts) if fact[0] == "!"]
    return found


def test_no_signature_is_broken(release):
    present = subprocess.check_output([BUILD / "tests/list_stored_operators"], text=True)
    earlier = (release / "operators.txt").read_text()
    assert len(read(earlier)) > 150
    assert breaks(earlier, present) == []


@pytest.mark.parametrize(
    ("present", "is_broken"),
    [
        ("Op 2 !in0:x:T !size:int axis:int=1 T<f32", False),
        ("Op 3 !in0:x:T in1:y:T size:int=4 axis:int=1 mode:int=0 T<f32 T<f64\nNew 1", False),
        ("Other 2 !in0:x:T !size:int axis:int=1 T<f32", True),
        ("Op 1 !in0:x:T !size:int axis:int=1 T<f32", True),
        ("Op 2 !in0:x:T !size:int dim:int=1 T<f32", True),
        ("Op 2 !in0:x:T !size:int axis:int=0 T<f32", True),
        ("Op 2 !in0:x:T !in1:y:T !size:int axis:int=1 T<f32", True),
        ("Op 2 !in0:x:T !size:int axis:int=1 T<f64", True),
    ],
)
def test_additions_pass_and_changes_do_not(present, is_broken):
    assert bool(breaks("Op 2 !in0:x:T !size:int axis:int=1 T<f32", present)) == is_broken
