// Builds a perceptron over the weights of a torch.nn.Sequential of Linear and ReLU, and saves it in
// half precision. The weights go from file to file, whatever their size.
// Usage: safetensors_converter WEIGHTS.safetensors OUT.onnx

#include <iostream>

#include "onnxmill/onnxmill.h"

absl::StatusOr<onnxmill::Report> Convert(const std::string& input, const std::string& output) {
  const auto tensors = onnxmill::LoadSafetensors(input);
  if (!tensors.ok()) return tensors.status();
  absl::StatusOr<onnxmill::Model> model = onnxmill::Model::Create(/*opset=*/18);
  if (!model.ok()) return model.status();

  onnxmill::Graph graph = model->graph();
  onnxmill::Value x;
  int64_t width = 0;
  for (int layer = 0;; layer += 2) {
    const auto weight = tensors->find(std::to_string(layer) + ".weight");
    const auto bias = tensors->find(std::to_string(layer) + ".bias");
    if (weight == tensors->end() || bias == tensors->end() || weight->second.dims().size() != 2)
      break;
    const std::vector<int64_t> dims = weight->second.dims();
    x = x ? graph.Add("Relu", {x})
          : graph.AddInput("x", onnxmill::DataType::kFloat, {"batch", dims[1]});
    const onnxmill::Value w = graph.AddWeight(weight->first, weight->second);
    const onnxmill::Value b = graph.AddWeight(bias->first, bias->second);
    x = graph.Add("Gemm", {x, w, b}, {{"transB", 1}});
    width = dims[0];
  }
  if (!x) return absl::NotFoundError(input + " lacks 0.weight or 0.bias");
  graph.AddOutput("y", x, onnxmill::DataType::kFloat, {"batch", width});
  return onnxmill::Optimize(*model, output, onnxmill::Options().Set("fp16"));
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const absl::StatusOr<onnxmill::Report> report = Convert(argv[1], argv[2]);
  std::cout << (report.ok() ? report->text : report.status().ToString());
  return report.ok() ? 0 : 1;
}
