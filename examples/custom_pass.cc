// Optimizes a model with one more rewrite: x * Tanh(Softplus(x)) becomes Mish(x).
// Usage: custom_pass IN OUT

#include <iostream>

#include "onnxmill/onnxmill.h"

onnxmill::Value OperandOf(onnxmill::Value value, std::string_view op) {
  const std::optional<onnxmill::Node> node = value.producer();
  return node && node->op() == op ? node->input(0) : onnxmill::Value();
}

void FuseMish(onnxmill::Node product, onnxmill::Patch& patch) {
  if (patch.opset() < 18 || patch.TypeOf(product.output()) != onnxmill::DataType::kFloat) return;
  for (const int side : {0, 1}) {
    const onnxmill::Value x = product.input(side);
    if (OperandOf(OperandOf(product.input(1 - side), "Tanh"), "Softplus") == x)
      return patch.Replace(product.output(), patch.Add("Mish", {x}));
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  onnxmill::Options options;
  options.Add(onnxmill::Pattern{"fuse-mish", "Mul", FuseMish}).Set("verify");
  const absl::StatusOr<onnxmill::Report> report = onnxmill::Optimize(argv[1], argv[2], options);
  std::cout << (report.ok() ? report->text : report.status().ToString());
  return report.ok() ? 0 : 1;
}
