"""Small models, written as text."""

from pathlib import Path

NEGATE = "g (float[N, 4] x) => (float[N, 4] y) { t = Identity(x)  y = Neg(t) }"
RANDOM = "g (float[4] x) => (float[4] y) { r = RandomNormalLike(x)  y = Add(x, r) }"
# Optimizing it takes no time; running it never ends.
ENDLESS = """g (float[1] x) => (float[1] y) <bool yes = {1}> {
    y = Loop("", yes, x) <body = b (int64 i, bool c, float[1] v) => (bool d, float[1] w) {
        d = Identity(c)  w = Sin(v) }> }"""


def write(path: Path, graph: str, opset: int = 18, domains: str = "") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<ir_version: 9, opset_import: ["": {opset}{domains}]> {graph}')
    return path
