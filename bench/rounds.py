"""The order of rounds, and the statistics over them."""

import statistics
from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")

# Fewer rounds than this are too noisy to publish.
TRUSTED_ROUNDS = 9


def turn_order(items: Sequence[Item], round_index: int) -> list[Item]:
    """Rotates, so that each engine takes every place in turn."""
    return [items[(round_index + i) % len(items)] for i in range(len(items))]


def speedup(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """The median over rounds of their time over ours. Pairing cancels the machine's drift."""
    return statistics.median(peer / own for own, peer in zip(ours, theirs, strict=True))


def speedup_over_fastest(ours: Sequence[float], peers: Iterable[Sequence[float]]) -> float | None:
    """Against one peer throughout: each round's minimum would credit the peers with the noise."""
    return min((speedup(ours, theirs) for theirs in peers), default=None)
