#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "check/pieces/piecewise_session.h"
#include "check/samples/input_spec.h"
#include "check/samples/sample.h"

namespace onnxmill::internal {

struct SearchOptions {
  uint64_t seed = 0;
  // Faint inputs show a wrong epsilon, but are lost on a model with calibrated ranges.
  bool with_faint_values = true;
};

// Makes up several samples that differ in every dynamic size and in their padding, and that give
// every Softmax, window and scan several elements (see coverage.h). Tries other sizes and values
// until `session`, which runs `model`, takes them. Hands each to `keep` with its outputs, and
// returns the labels of those that it had to do without. Finding none is a ModelError.
absl::StatusOr<std::vector<std::string>> SearchSamples(
    const Model& model, const std::vector<InputSpec>& specs, const SearchOptions& options,
    PiecewiseSession& session, Resources& resources,
    absl::FunctionRef<absl::Status(Sample, Outputs)> keep);

}  // namespace onnxmill::internal
