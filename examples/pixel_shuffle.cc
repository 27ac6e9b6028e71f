// Fuses a pixel shuffle that was written as Reshape, Transpose and Reshape into DepthToSpace:
//
//   [N, C*r*r, H, W] -> [N, C, r, r, H, W] -> [N, C, H, r, W, r] -> [N, C, H*r, W*r]
//
// Usage: pixel_shuffle IN OUT

#include <iostream>

#include "onnxmill/onnxmill.h"

using Sizes = std::vector<onnxmill::Size>;

void FusePixelShuffle(onnxmill::Node last, onnxmill::Patch& patch) {
  const auto transpose = last.input(0).producer();
  if (!transpose || transpose->op() != "Transpose") return;
  const auto first = transpose->input(0).producer();
  if (!first || first->op() != "Reshape") return;

  const auto perm = transpose->attribute("perm");
  if (!perm || std::get<std::vector<int64_t>>(*perm) != std::vector<int64_t>{0, 1, 4, 2, 5, 3})
    return patch.Decline("the Transpose has another order");
  const Sizes parts = patch.SizesOf(first->output()).value_or(Sizes());
  if (parts.size() != 6 || !parts[2].constant() || parts[2] != parts[3])
    return patch.Decline("the blocks are not squares of a known size");
  const onnxmill::Size &n = parts[0], &c = parts[1], &r = parts[2], &h = parts[4], &w = parts[5];
  if (patch.SizesOf(first->input(0)) != Sizes{n, c * r * r, h, w} ||
      patch.SizesOf(last.output()) != Sizes{n, c, h * r, w * r})
    return patch.Decline("the shapes are not those of a pixel shuffle");
  if (patch.opset() < 11 || !patch.TargetHas("DepthToSpace") ||
      patch.TypeOf(last.output()) != onnxmill::DataType::kFloat)
    return patch.Decline("the target has no such DepthToSpace");

  const onnxmill::Attributes attributes = {{"blocksize", *r.constant()}, {"mode", "CRD"}};
  patch.Replace(last.output(), patch.Add("DepthToSpace", {first->input(0)}, attributes));
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  onnxmill::Options options;
  options.Add(
      onnxmill::Pattern{"fuse-pixel-shuffle", "Reshape", FusePixelShuffle, /*repeats=*/true});
  const auto report = onnxmill::Optimize(argv[1], argv[2], options.Set("verify"));
  std::cout << (report.ok() ? report->text : report.status().ToString());
  return report.ok() ? 0 : 1;
}
