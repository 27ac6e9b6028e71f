#pragma once

#include <cstdint>

#include "toolkit/pass/pass.h"

// Equal spellings that hide a pattern from the optimizer that ONNX Runtime runs as it loads a
// model.
namespace onnxmill::internal::ort {

// Respells the layer norms that it would fuse with mismatched types. Returns their number.
int64_t ShieldNorms(Model& model);

// Hides the residual sums that it would fuse with their layer norms.
Pass ShieldResidualsPass();

// Hides the Transposes at which it would crash.
Pass ShieldTransposesPass();

}  // namespace onnxmill::internal::ort
