#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "toolkit/ir/graph.h"

// Edits that span several nodes. They expect names to be unique in the model, as they are in a
// pass.
namespace onnxmill::internal {

// Whether ReplaceValue would have to add an Identity: `old` is a graph's output, and `replacement`
// can't take its name, being an input, a constant, an output itself, or from an outer graph.
bool ReplacingNeedsIdentity(const Value& old, const Value& replacement);

// Moves every use of `old` to `replacement`. The names of graph outputs stay as they are.
void ReplaceValue(Value* old, Value* replacement);

// Makes every use of `from` read `to`, a graph's output too, whose name thus changes.
void MoveUses(const Value& from, Value* to);

// Erases what only served to compute `value`, if it is unused, in time proportional to what goes.
// `erasing` sees each node before it goes, and `lost_use` each surviving value that one of them
// read.
void EraseIfUnused(Value* value, absl::FunctionRef<void(const Node&)> erasing,
                   absl::FunctionRef<void(Value*)> lost_use);
void EraseIfUnused(Value* value);

// Puts the nodes of `graph` and of its subgraphs in running order, moving only those that come too
// late. Fails, naming a node, on a cycle.
absl::Status SortNodes(Graph& graph);

// Renames the values and nodes whose names repeat, in any scope, leaving be the main graph's
// values and the fixed names of foreign_graph.h.
void MakeNamesUnique(Model& model);

}  // namespace onnxmill::internal
