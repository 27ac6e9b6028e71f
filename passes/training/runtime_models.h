// The three models as ONNX Runtime's training API expects them; docs/training.md has the contract.

#pragma once

#include "passes/training/options.h"
#include "passes/training/parameters.h"

namespace onnxmill::internal {

// The opsets whose operators mean what the training passes take them to. ONNX Runtime's training
// build reads nothing newer.
inline constexpr int64_t kOldestTrainingOpset = 18;
inline constexpr int64_t kNewestTrainingOpset = 21;

// For the model with its loss: turns Dropout and BatchNormalization to inference.
Pass EvalModePass();

// For the differentiated model, whose last outputs are the gradients: has them added to buffers.
// `parameters` must outlive the pass.
Pass AccumulateGradientsPass(const std::vector<Parameter>& parameters);

std::unique_ptr<Model> MakeOptimizerModel(Optimizer optimizer, const Model& like);

}  // namespace onnxmill::internal
