// The three models as ONNX Runtime's training API expects them; docs/training.md has the contract.

#pragma once

#include "passes/training/options.h"
#include "passes/training/parameters.h"

namespace onnxmill::internal {

// For the model with its loss: turns Dropout and BatchNormalization to inference.
void MakeEvalModel(Model& model);

// For the differentiated model, whose last outputs are the gradients: has them added to buffers.
absl::Status MakeTrainingModel(Model& model, const std::vector<Parameter>& parameters);

std::unique_ptr<Model> MakeOptimizerModel(Optimizer optimizer, const Model& like);

}  // namespace onnxmill::internal
