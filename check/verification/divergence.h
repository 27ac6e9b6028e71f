#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "check/samples/sample.h"
#include "runtime/onnx_runtime.h"

namespace onnxmill::internal {

// Where two versions of a model part ways, among the tensors that have the same name in both.
struct Divergence {
  // The first that differs by more than the tolerance, or else the one that differs most. Empty if
  // none differs, or if a model can't run.
  std::string tensor;
  // The same among those of the main graph.
  std::string main_tensor;
  // The inputs, and the tensors of the main graph that come before it and agree, with their values.
  std::map<std::string, Tensor> agreed;
};

absl::StatusOr<Divergence> FindDivergence(const Model& before, const Model& after,
                                          const Sample& sample, double tolerance, bool for_gpu,
                                          OnnxRuntime& runtime);

}  // namespace onnxmill::internal
