#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "check/samples/sample.h"
#include "runtime/onnx_runtime.h"
#include "runtime/spill_store.h"

namespace onnxmill::internal {

// More runs of a model on one sample, which show how far its own results can be trusted.
struct Reruns {
  // With other bytes in the memory that kernels get. Where these two differ, an element depends on
  // memory that nothing wrote: it is undefined.
  Outputs plain;
  Outputs poisoned;
  // As `plain`, with other weights from each Softmax whose scores are all masked. Only for a sample
  // with padding, and else the same.
  Outputs disturbed;
  // As `plain`, with the float inputs and the results of products moved by the last bits, as
  // another kernel's rounding would move them.
  std::vector<Outputs> nudged;
};

// The outputs are kept in `store`. A run that fails is a ModelError.
absl::StatusOr<Reruns> Rerun(const Model& model, const Sample& sample, bool for_gpu,
                             OnnxRuntime& runtime, SpillStore& store);

}  // namespace onnxmill::internal
