#pragma once

#include <string_view>

#include "toolkit/ir/graph.h"

// A foreign graph is a subgraph of another domain's operator, such as BeamSearch. Such an operator
// may find the graph's inputs and outputs by name, so those names never change. They are the one
// exception to the rule that a pass sees no name twice: the step of a search usually has an
// `input_ids` that hides the model's, and so has its sibling.
namespace onnxmill::internal {

inline bool IsForeign(const Graph& graph) { return graph.owner() && !graph.owner()->is_standard(); }

// Whether the value is an input or an output of a foreign graph.
bool HasFixedName(const Value& value);

// Whether `name` would mean something else in `reader` than in `home`, which encloses it, because
// a foreign graph on the way has an input or an output of that name.
bool IsHidden(std::string_view name, const Graph& home, const Graph& reader);

}  // namespace onnxmill::internal
