"""A grouped bar chart, as SVG."""

from collections.abc import Callable, Mapping
from html import escape

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#999999", "#d55e00")
WIDTH = 760
BARS_LEFT = 220
LONGEST_BAR = 340
ROW_HEIGHT = 16
GAP = 12


def bar_chart(groups: Mapping[str, Mapping[str, float]], label: Callable[[float], str]) -> str:
    """Each group has a scale of its own, because networks differ a hundredfold in time."""
    series = list(dict.fromkeys(name for values in groups.values() for name in values))
    shapes = [text(BARS_LEFT, GAP, "Time for one run (shorter is better)")]
    top = GAP + 2 * ROW_HEIGHT
    for title, values in groups.items():
        shapes.append(text(BARS_LEFT - GAP, top, title, anchor="end"))
        for name, value in values.items():
            length = round(LONGEST_BAR * value / max(values.values()))
            colour = COLOURS[series.index(name) % len(COLOURS)]
            shapes.append(
                f'<rect x="{BARS_LEFT}" y="{top}" width="{length}" height="{ROW_HEIGHT - 2}" '
                f'fill="{colour}"/>'
            )
            shapes.append(text(BARS_LEFT + length + GAP // 2, top, f"{name} {label(value)}"))
            top += ROW_HEIGHT
        top += GAP
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}" '
        'font-family="sans-serif" font-size="12">'
    )
    background = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([opening, background, *shapes, "</svg>\n"])


def text(x: int, top: int, content: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{top + 11}" text-anchor="{anchor}">{escape(content)}</text>'
