#pragma once

#include "toolkit/ir/model.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

// Puts right what a rewrite may have done to the outer values that foreign graphs read (see
// toolkit/ir/foreign_graph.h). One whose name is hidden there is passed in through an Identity.
// Each is declared in the graph's value_info, since ONNX Runtime infers no types into such a graph.
void RepairCaptures(Model& model, ShapeAnalysis& shapes);

}  // namespace onnxmill::internal
