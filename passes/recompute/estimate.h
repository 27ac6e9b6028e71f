#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "passes/recompute/step.h"

namespace onnxmill::internal {

// The names of the batch's dimensions that have no size, or "INPUT[AXIS]" for those without a name.
std::vector<std::string> FindUnsized(const Graph& graph, const StepInterface& interface);

// Gives the dimensions of the batch their sizes, and a typical one where there is none.
void AssumeSizes(const Graph& graph, const StepInterface& interface, ShapeAnalysis& shapes);

// Which labels are ignored is not known, so the NonZero that lists the others is taken to list all.
// AssumeSizes does this too.
void AssumeAllLabelsCount(const Graph& graph, const StepInterface& interface,
                          ShapeAnalysis& shapes);

// The bytes of the activations that last from the forward pass to the backward pass.
Dim KeptBytes(const Step& step, const NodeSet& plan, ShapeAnalysis& shapes);

struct Estimate {
  int64_t peak_bytes = 0;
  double operations = 0;
};

// What a step would take with this plan, if every label counts. It works on a copy of the model.
Estimate EstimateStep(const Step& step, const NodeSet& plan, const StepInterface& interface);

}  // namespace onnxmill::internal
