"""Draws the chart of the race: bars of time and of memory, side by side, as SVG."""

from dataclasses import dataclass
from xml.sax.saxutils import escape


@dataclass(frozen=True)
class Bar:
    label: str
    seconds: float
    mebibytes: float


# A job's name and its bars, of which the first is highlighted.
Group = tuple[str, list[Bar]]

_ROW = 20
_GAP = 12
_LONGEST = 210
_TIME_AT = 270
_MEMORY_AT = 555
_WIDTH = 850


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def _bar(x: int, y: int, share: float, words: str, colour: str) -> str:
    width = max(share * _LONGEST, 1.5)
    shape = f'<rect x="{x}" y="{y - 12}" width="{width:.1f}" height="14" fill="{colour}"/>'
    return shape + text(x + width + 6, y, words)


def draw(title: str, groups: list[Group]) -> str:
    bars = [bar for _, members in groups for bar in members]
    slowest, largest = max(it.seconds for it in bars), max(it.mebibytes for it in bars)
    bold = 'font-weight="bold"'
    parts = [
        text(14, 24, title, bold),
        text(_TIME_AT, 52, "Time", bold),
        text(_MEMORY_AT, 52, "Peak memory", bold),
    ]
    y = 76
    for name, members in groups:
        parts.append(text(14, y, name, bold))
        for index, bar in enumerate(members):
            colour = "#9aa3ad" if index else "#1565c0"
            parts.append(text(84, y, bar.label))
            parts.append(_bar(_TIME_AT, y, bar.seconds / slowest, f"{bar.seconds:.1f} s", colour))
            parts.append(
                _bar(_MEMORY_AT, y, bar.mebibytes / largest, f"{bar.mebibytes:,.0f} MiB", colour)
            )
            y += _ROW
        y += _GAP
    size = f'width="{_WIDTH}" height="{y - _GAP}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
