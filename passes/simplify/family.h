#pragma once

#include "passes/family.h"

namespace onnxmill::internal {

// Its pipeline simplifies a prepared model until nothing changes.
PassFamily SimplifyFamily(const Goal& goal);

// Inlines functions and turns Constant nodes into initializers.
Pipeline PreparePipeline();
// Removes Identity nodes, repeats and dead code, and nothing else.
Pipeline CleanUpPipeline();
// Brings what the file states about itself up to date with the graph.
Pipeline FinishPipeline();

}  // namespace onnxmill::internal
