"""The layering of docs/architecture.md: each folder is visible to those after it."""

_LAYERS = [
    "toolkit/base",
    "toolkit/kernels",
    "toolkit/tensor",
    "toolkit/ir",
    "toolkit/proto",
    "toolkit/ops",
    "toolkit/shape",
    "toolkit/rewrite",
    "toolkit/pass",
    "io",
    "passes",
    "targets",
    "runtime",
    "check",
    "api",
    "onnxmill",
    "cli",
    "python",
    "tests",
]

def visible_above(layer, but = []):
    """Returns the visibility of a package in `layer`."""
    return ["//%s:__subpackages__" % name for name in _LAYERS[_LAYERS.index(layer):] if name not in but]
