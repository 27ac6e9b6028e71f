#pragma once

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// Which nodes and values of two models play the same part.
struct Matching {
  // Null for one without a partner. Both go either way.
  const Node* PartnerOf(const Node* node) const;
  const Value* PartnerOf(const Value* value) const;

  // Partners have the same operator and attributes, but not always partners as their inputs. The
  // exits of graphs are among them.
  absl::flat_hash_map<const Node*, const Node*> nodes;
  absl::flat_hash_map<const Value*, const Value*> values;  // Inputs and results, but no weights.
  // What partners read at the same place. Either may be null.
  struct Operands {
    const Node* reader;  // A's.
    const Value* a;
    const Value* b;
  };
  std::vector<Operands> operands;  // In the order of A's nodes.
};

// Walks back from the outputs, which pairs two graphs of the same structure whatever their names
// and order. Past a difference it takes up the thread again from nodes with a name or a weight in
// common, from the inputs, and last from nodes with the same neighbours. It takes linear time, and
// so does not always find the smallest difference.
Matching MatchModels(const Model& a, const Model& b);

// The nodes of all graphs and functions, and their exits, in running order. The holders of the
// functions' default attributes come last, as exits too.
std::vector<const Node*> NodesAndExits(const Model& model);

}  // namespace onnxmill::internal
