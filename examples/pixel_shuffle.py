"""Fuses a pixel shuffle that was written as Reshape, Transpose and Reshape into DepthToSpace:

    [N, C*r*r, H, W] -> [N, C, r, r, H, W] -> [N, C, H, r, W, r] -> [N, C, H*r, W*r]

python examples/pixel_shuffle.py IN.onnx OUT.onnx
"""

import sys

import onnxmill


def fuse_pixel_shuffle(last: onnxmill.Node, patch: onnxmill.Patch) -> None:
    transpose = last.input(0).producer
    if not transpose or transpose.op != "Transpose":
        return
    first = transpose.input(0).producer
    if not first or first.op != "Reshape":
        return

    if transpose.attributes.get("perm") != [0, 1, 4, 2, 5, 3]:
        return patch.decline("the Transpose has another order")
    parts = patch.shape_of(first.output())
    if not parts or not isinstance(parts[2], int) or parts[2] != parts[3]:
        return patch.decline("the blocks are not squares of a known size")
    n, c, r, _, h, w = parts
    before, after = patch.shape_of(first.input(0)), patch.shape_of(last.output())
    if before != (n, c * r * r, h, w) or after != (n, c, h * r, w * r):
        return patch.decline("the shapes are not those of a pixel shuffle")
    is_offered = patch.opset >= 11 and patch.target_has("DepthToSpace")
    if not is_offered or patch.dtype_of(last.output()) != "float32":
        return patch.decline("the target has no such DepthToSpace")

    fused = patch.add("DepthToSpace", first.input(0), blocksize=parts[2], mode="CRD")
    patch.replace(last.output(), fused)


pattern = onnxmill.Pattern("fuse-pixel-shuffle", "Reshape", fuse_pixel_shuffle, repeats=True)
print(onnxmill.optimize(sys.argv[1], sys.argv[2], own_passes=[pattern], verify=True).report)
