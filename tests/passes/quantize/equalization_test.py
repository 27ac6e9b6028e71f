"""--int8-static on activations whose channels differ much in size."""

import numpy as np
import pytest

from tests.passes.quantize.support import build, normal, quantize, tensors

_UNEVEN = np.where(np.arange(32) % 16 == 0, 100, 1).astype("f")


def _static(folder, text, weights, shape, sizes=1):
    seen, unseen = ({"x": normal(*shape, seed=seed) * sizes} for seed in (1, 2))
    flags = ["--int8-static", "--calibration-method", "minmax"]
    result = quantize(folder, build(text, weights), *flags, samples=[seen, unseen], job="convert")
    count = sum(it.name.endswith("_smoothing") for it in tensors(result.model))
    return count, result.error(unseen)


@pytest.mark.parametrize("turned", [False, True])
def test_the_input_of_products(turned, tmp_path):
    text = f"""g (float[N,32] x) => (float[N,24] a, float[N,24] b) {{
        a = Gemm<transB = {int(turned)}>(x, u) b = MatMul(x, w) }}"""
    u, w = (normal(32, 24, seed=it) / _UNEVEN[:, None] for it in (1, 2))
    count, error = _static(tmp_path, text, {"u": u.T if turned else u, "w": w}, (256, 32), _UNEVEN)
    assert count == 1 and error < 0.2


@pytest.mark.parametrize("groups", [1, 2, 32])
def test_the_input_of_a_convolution(groups, tmp_path):
    text = f"g (float[1,32,L] x) => (float[1,32,M] y) {{ y = Conv<group = {groups}>(x, w) }}"
    sizes = np.repeat(_UNEVEN.reshape(groups, -1), 32 // groups, axis=0)[:, :, None]
    weights = {"w": normal(32, 32 // groups, 3) / sizes}
    count, error = _static(tmp_path, text, weights, (1, 32, 256), _UNEVEN[:, None])
    assert count >= 1 and error < 0.2


def test_the_result_of_a_convolution_before_a_norm(tmp_path):
    text = """g (float[1,4,L] x) => (float[1,32,M] y) {
        c = Conv(x, w, b) y = InstanceNormalization(c, ones, zeros) }"""
    weights = {"w": normal(32, 4, 3) * _UNEVEN[:, None, None], "b": normal(32) * _UNEVEN}
    weights |= {"ones": np.ones(32, "f"), "zeros": np.zeros(32, "f")}
    count, error = _static(tmp_path, text, weights, (1, 4, 256))
    assert count == 1 and error < 0.05


def test_a_chain_of_integer_nodes_is_not_cut(tmp_path):
    text = (
        """g (float[1,4,L] x) => (float[1,1,M] y) { c = Conv(x, u) r = Relu(c) y = Conv(r, w) }"""
    )
    weights = {"u": normal(32, 4, 3) * _UNEVEN[:, None, None], "w": normal(1, 32, 3)}
    assert _static(tmp_path, text, weights, (1, 4, 256))[0] == 0


def test_a_shared_weight_and_even_channels_are_left(tmp_path):
    shared = """g (float[N,32] x) => (float[N,32] y) { p = MatMul(x, w) y = MatMul(p, w) }"""
    assert _static(tmp_path, shared, {"w": normal(32, 32)}, (256, 32), _UNEVEN)[0] == 0
    single = "g (float[N,32] x) => (float[N,32] y) { y = MatMul(x, w) }"
    assert _static(tmp_path, single, {"w": normal(32, 32)}, (256, 32))[0] == 0
