#include "toolkit/ir/walk.h"

#include "toolkit/ir/model.h"

namespace onnxmill::internal {
namespace {

void CollectGraphs(Graph& graph, std::vector<Graph*>& graphs) {
  graphs.push_back(&graph);
  if (!graph.has_subgraphs()) return;
  for (const Node* node : graph.nodes()) {
    for (const auto& subgraph : node->subgraphs()) CollectGraphs(*subgraph, graphs);
  }
}

void CollectNodes(const Graph& graph, std::vector<Node*>& nodes) {
  const std::vector<Node*> own = graph.nodes();
  if (!graph.has_subgraphs()) {
    nodes.insert(nodes.end(), own.begin(), own.end());
    return;
  }
  for (Node* node : own) {
    for (const auto& subgraph : node->subgraphs()) CollectNodes(*subgraph, nodes);
    nodes.push_back(node);
  }
}

void CollectReads(const Node& node, const Graph& scope, std::vector<Value*>& values) {
  for (Value* input : node.inputs()) {
    if (input && input->graph().Encloses(scope)) values.push_back(input);
  }
  for (const auto& subgraph : node.subgraphs()) {
    for (const Node* inner : subgraph->nodes()) CollectReads(*inner, scope, values);
    CollectReads(subgraph->exit(), scope, values);
  }
}

}  // namespace

std::vector<Graph*> AllGraphs(Graph& graph) {
  std::vector<Graph*> graphs;
  CollectGraphs(graph, graphs);
  return graphs;
}

std::vector<Graph*> AllGraphs(const Model& model) {
  std::vector<Graph*> graphs = AllGraphs(model.graph());
  for (const Function& function : model.functions) CollectGraphs(*function.body, graphs);
  return graphs;
}

std::vector<Node*> AllNodes(const Graph& graph) {
  if (!graph.has_subgraphs()) return graph.nodes();
  std::vector<Node*> nodes;
  CollectNodes(graph, nodes);
  return nodes;
}

std::vector<Value*> DefinedValues(const Graph& graph) {
  std::vector<Value*> values = graph.inputs();
  for (Value* initializer : graph.initializers()) {
    if (!initializer->is_input()) values.push_back(initializer);
  }
  for (const Node* node : Prefetched(graph.nodes())) {
    for (int i = 0; i < node->output_count(); ++i) {
      if (node->output(i)) values.push_back(node->output(i));
    }
  }
  return values;
}

std::vector<Value*> Dependencies(const Node& node) {
  std::vector<Value*> values;
  values.reserve(node.input_count());
  CollectReads(node, node.graph(), values);
  return values;
}

}  // namespace onnxmill::internal
