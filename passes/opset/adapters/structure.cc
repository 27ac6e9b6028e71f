// Constants, control flow and optionals.

#include "passes/opset/adapters/adapter.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

// Before opset 9 only an initializer could hold anything but floats.
absl::Status ConstantTypesDown(NodeEditor& e) {
  const Tensor value = ValueOfConstant(e.node);
  if (!value || IsFloat(value.type())) return absl::OkStatus();
  if (e.node.output()->is_graph_output()) return e.Become({"Identity"}, {e.Constant(value)});
  Graph& graph = e.node.graph();
  ReplaceValue(e.node.output(), graph.AddInitializer(e.node.output()->name(), value));
  graph.EraseNode(&e.node);
  return absl::OkStatus();
}

absl::Status ConstantListsDown(NodeEditor& e) {
  const Tensor value = ValueOfConstant(e.node);
  if (!value || e.node.FindAttribute("value")) return absl::OkStatus();
  return e.Become({"Constant", {{"value", value}}}, {});
}

// The branches had to agree in shape before opset 11.
absl::Status IfDown(NodeEditor& e) {
  for (int i = 0; i < e.node.output_count(); ++i) {
    const Facts& a = e.shapes().Of(e.node.Subgraph("then_branch")->exit().input(i));
    const Facts& b = e.shapes().Of(e.node.Subgraph("else_branch")->exit().input(i));
    if (!SameShape(a, b)) return ModelError("its branches may give different shapes");
  }
  return absl::OkStatus();
}

// The Scan of opset 8 has a batch axis, over which an outer Scan now runs.
absl::Status ScanUp(NodeEditor& e) {
  if (e.input(0)) return ModelError("it has sequence lengths");
  Node& inner = e.node;
  Graph& graph = inner.graph();
  Model& model = graph.model();
  const std::vector<Value*> batched(inner.inputs().begin() + 1, inner.inputs().end());
  Attribute body_attribute("body", 0);
  body_attribute.kind = Attribute::Kind::kGraph;
  Node* outer = graph.AddNode(
      {"Scan", {body_attribute, {"num_scan_inputs", static_cast<int>(batched.size())}}}, batched,
      &inner);
  e.Adopt({outer});
  Graph& body = outer->AddSubgraph();
  body.name = model.FreshName("batch");
  for (Value* input : batched) {
    body.AddInput(model.FreshName(input->name()))
        ->set_declaration({Type::OfTensor(e.shapes().Of(input).type)});
  }
  for (Value* output : inner.outputs()) {
    const Type type = Type::OfTensor(e.shapes().Of(output).type);
    ReplaceValue(output, outer->AddOutput(model.FreshName(output->name())));
    output->clear_declaration();
    body.AddOutput(output, {type});
  }
  body.MoveNode(&inner, nullptr);
  inner.SetInputs(body.inputs());
  for (Attribute& attribute : inner.operation().attributes) {
    if (attribute.name == "directions") attribute.name = "scan_input_directions";
  }
  return absl::OkStatus();
}

absl::Status ScanDown(NodeEditor&) { return ModelError("there a Scan needs a batch axis"); }

void DeclareRank(Value& value, DataType type, int rank) {
  Declaration declaration = value.declaration() ? *value.declaration() : Declaration();
  if (rank < 0 || type == DataType::kUndefined || declaration.type.shape) return;
  declaration.type = Type::OfTensor(type);
  declaration.type.shape.emplace(rank);
  value.set_declaration(std::move(declaration));
}

// A runtime may need the ranks of a Scan body's outputs. Before opset 14 onnx infers none after a
// Reshape to a computed shape, so the body's inputs and its own Reshapes declare theirs.
absl::Status DeclareScanRanks(NodeEditor& e) {
  const Graph& body = *e.node.Subgraph("body");
  const int64_t states = e.node.input_count() - e.node.Int("num_scan_inputs", 0);
  for (int i = 0; i < std::ssize(body.inputs()); ++i)
    DeclareRank(*body.inputs()[i], e.in(i).type, e.in(i).rank() - (i < states ? 0 : 1));
  for (Node* node : body.nodes()) {
    if (!node->Is("Reshape")) continue;
    const Facts& facts = e.shapes().Of(node->output());
    DeclareRank(*node->output(), facts.type, facts.rank());
  }
  return absl::OkStatus();
}

// From opset 18 on these also take a plain value, or none.
absl::Status OptionalDown(NodeEditor& e) {
  const Facts& facts = e.in(0);
  const bool is_plain = facts.container ? facts.container->kind != Type::Kind::kOptional
                                        : facts.type != DataType::kUndefined;
  if (e.input(0) && !is_plain) return absl::OkStatus();
  if (e.node.Is("OptionalGetElement")) return e.Yield(e.input(0));
  return e.Yield(e.Scalar(DataType::kBool, is_plain ? 1 : 0));
}

}  // namespace

void AddStructureAdapters(std::vector<Adapter>& adapters) {
  adapters.insert(adapters.end(),
                  {
                      {{"Constant"}, 9, nullptr, ConstantTypesDown},
                      {{"Scan"}, 9, ScanUp, ScanDown},
                      {{"If"}, 11, nullptr, nullptr, IfDown},
                      {{"Constant"}, 12, nullptr, ConstantListsDown},
                      {{"Scan"}, 14, nullptr, DeclareScanRanks},
                      {{"OptionalGetElement", "OptionalHasElement"}, 18, nullptr, OptionalDown},
                  });
}

}  // namespace onnxmill::internal
