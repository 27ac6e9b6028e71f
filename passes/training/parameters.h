#pragma once

#include "passes/training/options.h"
#include "toolkit/pass/pass.h"

namespace onnxmill::internal {

// A weight that has become an input of the graph.
struct Parameter {
  std::string name;
  Tensor tensor;
  bool is_trained = false;
};

// Turns the weights that belong in a checkpoint into the graph's last inputs, in their order, so
// that no later pass folds or merges them. `parameters` must outlive the pass.
Pass ExposeParametersPass(TrainingOptions options, std::vector<Parameter>& parameters);

// For the differentiated model: turns the frozen parameters back into weights, and keeps no output
// but the loss and the gradients.
Pass PortableModelPass(const std::vector<Parameter>& parameters);

}  // namespace onnxmill::internal
