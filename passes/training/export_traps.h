// What torch's exporters, at their default settings, do to parameters. Inference is none the worse
// for it, but training would differ from PyTorch's.

#pragma once

#include "toolkit/pass/pass.h"

namespace onnxmill::internal {

// The aliases of a weight. One that the exporter named, such as the transposed matrix of a Linear,
// also goes by MODULE.weight or MODULE.bias.
std::vector<std::string> ParameterAliases(const Value& weight);

// Notes the trained weights that stand for several parameters, for half of a tied pair, or for
// none.
absl::Status NoteExportTraps(const std::vector<Value*>& weights, const std::vector<Value*>& trained,
                             std::vector<Note>& notes);

}  // namespace onnxmill::internal
