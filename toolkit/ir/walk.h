#pragma once

#include <vector>

#include "toolkit/ir/graph.h"
#include "toolkit/ir/prefetch.h"

// The traversals. Each returns a list, so the caller may edit as it goes, skipping what is
// erased().
namespace onnxmill::internal {

// `graph` and those nested in it, each before the ones that it holds.
std::vector<Graph*> AllGraphs(Graph& graph);
// Those of the main graph, then those of the functions.
std::vector<Graph*> AllGraphs(const Model& model);

// The nodes at every depth, in running order; a node comes after the nodes of its subgraphs.
std::vector<Node*> AllNodes(const Graph& graph);

// The inputs, initializers and node outputs of this graph alone.
std::vector<Value*> DefinedValues(const Graph& graph);

// The node's inputs, and the outer values that its subgraphs capture. May repeat; none is null.
std::vector<Value*> Dependencies(const Node& node);

}  // namespace onnxmill::internal
