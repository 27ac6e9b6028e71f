#include "passes/opset/expand_call.h"

#include <algorithm>

#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

// Keeps names from growing with the depth of the calls.
constexpr size_t kMaxPrefixLength = 256;

void AppendNodesOf(const Graph& graph, std::vector<Node*>& nodes) {
  const std::vector<Node*> more = AllNodes(graph);
  nodes.insert(nodes.end(), more.begin(), more.end());
}

// A reference takes the caller's attribute, else the function's default, else it is left out.
void FillInAttributes(Node& node, const Node& call, const Function& function,
                      std::vector<Node*>& arguments) {
  std::vector<Attribute> attributes;
  for (Attribute& attribute : node.operation().attributes) {
    if (attribute.reference.empty()) {
      attributes.push_back(std::move(attribute));
      continue;
    }
    const Node& source = call.FindAttribute(attribute.reference) ? call : function.defaults();
    const Attribute* value = source.FindAttribute(attribute.reference);
    if (!value) continue;
    Attribute& filled = attributes.emplace_back(*value);
    filled.name = attribute.name;
    if (!filled.holds_graphs()) continue;
    for (int64_t& index : filled.ints) {
      const Graph& graph = *source.subgraphs()[index];
      index = std::ssize(node.subgraphs());
      Cloner(Cloner::Naming::kFresh).CopyGraph(graph, node.AddSubgraph());
      AppendNodesOf(*node.subgraphs().back(), arguments);
    }
  }
  node.operation().attributes = std::move(attributes);
}

// The shapes that a function declares are in its own symbols, which mean nothing at the call.
void ForgetShapes(Node& node) {
  for (Value* output : node.outputs()) {
    if (node.is_standard()) output->clear_declaration();
    if (output->declaration()) output->declaration()->type.innermost().shape.reset();
  }
}

void DropTrailingOmissions(Node& node) {
  std::vector<Value*> inputs = node.inputs();
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  node.SetInputs(inputs);
}

// Users select nodes by the path of modules in their names.
void NameAfterCall(Node& copy, const Node& original, const Node& call) {
  copy.former_names = call.former_names;
  if (copy.metadata().properties.empty()) copy.metadata().properties = call.metadata().properties;
  if (call.name().empty() || call.name().size() > kMaxPrefixLength) return;
  const std::string& own = original.name().empty() ? original.op_type() : original.name();
  copy.set_name(call.graph().model().FreshName(absl::StrCat(call.name(), "/", own)));
}

absl::Status HandOverResults(Node& call, const Graph& body, const Cloner& cloner) {
  for (Value* old : call.outputs()) {
    Value* formal = body.outputs()[old->output_index()];
    Value* result = cloner.Lookup(formal);
    if (!result) return ModelError("the function returns an input that the call leaves out");
    if (formal->producer() && !result->is_graph_output()) {
      if (old->declaration()) result->set_declaration(*old->declaration());
      if (!old->is_graph_output()) result->set_name(old->name());
    }
    ReplaceValue(old, result);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Expansion> ExpandCall(Node& call, const Function& function) {
  const Graph& body = *function.body;
  Graph& graph = call.graph();
  DropTrailingOmissions(call);
  const std::vector<Value*> results = call.outputs();
  if (call.input_count() > std::ssize(body.inputs()) ||
      (!results.empty() && results.back()->output_index() >= std::ssize(body.outputs()))) {
    return ModelError(Describe(call), " has more inputs or outputs than its function");
  }

  Cloner cloner(Cloner::Naming::kFresh);
  for (int i = 0; i < std::ssize(body.inputs()); ++i) cloner.Map(body.inputs()[i], call.input(i));
  for (const Value* initializer : body.initializers()) cloner.CopyInitializer(*initializer, graph);
  Expansion expansion;
  for (const Node* original : body.nodes()) {
    Node* copy = cloner.CopyNode(*original, graph, &call);
    NameAfterCall(*copy, *original, call);
    for (const auto& subgraph : copy->subgraphs()) AppendNodesOf(*subgraph, expansion.body);
    expansion.body.push_back(copy);
  }
  for (Node* node : expansion.body) {
    for (const auto& subgraph : node->subgraphs()) {
      if (std::ranges::count(subgraph->outputs(), nullptr) > 0)
        return ModelError(Describe(call), " leaves out an input that its function needs");
    }
    FillInAttributes(*node, call, function, expansion.arguments);
    DropTrailingOmissions(*node);
    ForgetShapes(*node);
  }
  MILL_RETURN_IF_ERROR(InContext(Describe(call), HandOverResults(call, body, cloner)));
  graph.EraseNode(&call);
  return expansion;
}

}  // namespace onnxmill::internal
