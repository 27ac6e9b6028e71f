"""Exports a network from torch, then optimizes, quantizes and verifies it.

python examples/from_torch.py OUT.onnx
"""

import sys

import onnxmill
import torch

torch.manual_seed(0)
network = torch.nn.Sequential(
    torch.nn.Conv2d(3, 32, 3),
    torch.nn.BatchNorm2d(32),
    torch.nn.ReLU(),
    torch.nn.AdaptiveAvgPool2d(2),
    torch.nn.Flatten(),
    torch.nn.Linear(128, 10),
).eval()
exported = torch.onnx.export(
    network, (torch.rand(2, 3, 16, 16),), input_names=["image"], dynamic_shapes=[{0: "batch"}]
).model_proto


def pictures(count: int) -> list[dict[str, torch.Tensor]]:
    return [{"image": torch.rand(4, 3, 16, 16)} for _ in range(count)]


model = onnxmill.optimize(exported, target="ort-cpu", int8_static=True, calibration=pictures(16))
print(model.report)
comparison = onnxmill.verify(exported, model, data=pictures(4))
print(comparison)
if not comparison:
    sys.exit("the quantized model is too far from the original")
model.save(sys.argv[1])
