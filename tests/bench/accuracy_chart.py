"""Draws the README's chart of accuracy against size, from the table in docs/benchmarks.md.

python3 -m tests.bench.accuracy_chart > docs/accuracy.svg
"""

import math
import re
from pathlib import Path

from tests.bench.chart import text

_PAGE = Path(__file__).parents[2] / "docs/benchmarks.md"
_WIDTH, _HEIGHT = 880, 380
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 830, 50, 330
_MEBIBYTES = (70, 120)
_DIVERGENCES = (0.02, 0.4)
# By how a row of the table starts.
_COLOURS = {"`": "#1565c0", "llama.cpp": "#d9730d", "Microsoft": "#6b7280", "Intel": "#6b7280"}


def _x(mebibytes: float) -> float:
    return _LEFT + (_RIGHT - _LEFT) * (mebibytes - _MEBIBYTES[0]) / (_MEBIBYTES[1] - _MEBIBYTES[0])


def _y(divergence: float) -> float:
    low, high = _DIVERGENCES
    return _BOTTOM - (_BOTTOM - _TOP) * math.log(divergence / low) / math.log(high / low)


def _axes() -> list[str]:
    title = "SmolLM2-135M: KL divergence from the float model, by size. Lower is better."
    parts = [text(14, 24, title, 'font-weight="bold"')]
    for tick in (0.02, 0.05, 0.1, 0.2):
        parts.append(f'<path d="M{_LEFT} {_y(tick):.0f}H{_RIGHT}" stroke="#e2e5e9"/>')
        parts.append(text(_LEFT - 8, _y(tick) + 4, str(tick), 'text-anchor="end"'))
    sizes = range(_MEBIBYTES[0], _MEBIBYTES[1], 10)
    return parts + [text(_x(it), _BOTTOM + 24, f"{it} MiB", 'text-anchor="middle"') for it in sizes]


def main() -> None:
    table = _PAGE.read_text().partition("| SmolLM2-135M |")[2].partition("\n\n")[0]
    parts, line = _axes(), []
    for name, size, divergence in re.findall(r"(?m)^\| (.+?) \| ([\d.]+) \| ([\d.]+) \|", table):
        if float(size) > _MEBIBYTES[1]:
            continue
        x, y = _x(float(size)), _y(float(divergence))
        colour = next(_COLOURS[it] for it in _COLOURS if name.startswith(it))
        label = ("onnxmill " * name.startswith("`") + name.replace("`", "")).split(", without")[0]
        label = label.replace("Microsoft's model builder", "Model builder")
        parts.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="5" fill="{colour}"/>')
        parts.append(text(x + 9, y - 5, label, f'fill="{colour}"'))
        if "--calibration" in name:
            line.append(f"{x:.0f},{y:.0f}")
    parts.append(f'<polyline points="{" ".join(line)}" fill="none" stroke="{_COLOURS["`"]}"/>')
    size = f'width="{_WIDTH}" height="{_HEIGHT}"'
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    print(f'<rect {size} fill="white"/>', *parts, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
