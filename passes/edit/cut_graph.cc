// Cuts out a part of the main graph. A value that joins the interface gets its inferred type, or
// failing that the one that the model declares.

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "passes/edit/edits.h"
#include "passes/edit/lookup.h"
#include "passes/opset/ir_version.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

Declaration DeclarationFor(const Value& value, ShapeAnalysis& shapes) {
  Declaration declaration = value.declaration() ? *value.declaration() : Declaration();
  for (const Use& use : value.uses()) {
    if (use.node == &value.graph().exit())
      declaration = value.graph().output_declaration(use.index);
  }
  const Facts& facts = shapes.Of(&value);
  if (facts.shape || declaration.type.kind == Type::Kind::kUnknown)
    declaration.type = facts.ToType();
  return declaration;
}

void WarnOfUnknownRank(const std::string& name, const Type& type, std::string_view advice,
                       PassContext& context) {
  if (type.kind != Type::Kind::kTensor || type.shape) return;
  context.notes.push_back(
      {.audience = Note::Audience::kSummary,
       .topic = "cut",
       .text = absl::StrCat("the rank of '", name,
                            "' is not known, which runtimes accept and onnx's checker does not",
                            advice)});
}

absl::Status RequireType(const Value& value, const Declaration& declaration) {
  if (declaration.type.kind != Type::Kind::kUnknown) return absl::OkStatus();
  return ModelError("the type of '", value.name(),
                    "' is neither declared nor can it be inferred; cut at another value");
}

// Returns the inputs that now stand for `values`.
absl::StatusOr<std::vector<Value*>> MakeInputs(std::vector<Value*> values, Model& model,
                                               ShapeAnalysis& shapes) {
  // All are inferred before the first is cut off from what it was computed from.
  for (const Value* value : values) shapes.Of(value);
  for (Value*& value : values) {
    if (value->is_input()) continue;
    Declaration declaration = DeclarationFor(*value, shapes);
    MILL_RETURN_IF_ERROR(InContext("--inputs", RequireType(*value, declaration)));
    Value* input = model.graph().AddInput(value->name());
    input->set_declaration(std::move(declaration));
    shapes.Inherit(*input, *value);
    value->set_name(model.FreshName(value->name()));
    MoveUses(*value, input);
    value = input;
  }
  return values;
}

// An output that stays keeps its declaration.
absl::Status SetOutputs(const std::vector<Value*>& values, Graph& graph, PassContext& context) {
  absl::flat_hash_map<const Value*, Declaration> declarations;
  for (int i = 0; i < std::ssize(graph.outputs()); ++i)
    declarations.try_emplace(graph.outputs()[i], graph.output_declaration(i));
  for (Value* value : values) {
    if (declarations.contains(value)) continue;
    const Declaration& added = declarations[value] = DeclarationFor(*value, context.shapes);
    MILL_RETURN_IF_ERROR(InContext("--outputs", RequireType(*value, added)));
    WarnOfUnknownRank(value->name(), added.type, "", context);
    if (!value->is_input()) value->clear_declaration();
  }
  graph.ClearOutputs();
  for (Value* value : values) graph.AddOutput(value, declarations[value]);
  return absl::OkStatus();
}

void EraseWhatIsCutOff(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (node->outputs().empty()) graph.EraseNode(node);
  }
  for (Value* value : DefinedValues(graph)) EraseIfUnused(value);
  graph.stray_declarations.clear();
}

// Without a list, the inputs that are still read stay. With one, an input with a default that is
// left out becomes a constant.
absl::Status SetInputs(const std::vector<Value*>& listed, Graph& graph) {
  const absl::flat_hash_set<const Value*> is_listed(listed.begin(), listed.end());
  std::vector<Value*> others = graph.inputs();
  std::erase_if(others, [&](const Value* input) {
    const bool has_default = input->initializer() || input->sparse_initializer();
    return input->uses().empty() || is_listed.contains(input) || (has_default && !listed.empty());
  });
  if (!listed.empty() && !others.empty())
    return ModelError("--inputs: the outputs also depend on ", QuoteNames(others), "; list all");
  graph.SetInputs(listed.empty() ? others : listed);
  for (Value* initializer : graph.initializers()) EraseIfUnused(initializer);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int64_t> CutGraph(const EditOptions& options, Model& model, PassContext& context) {
  if (options.inputs.empty() && options.outputs.empty()) return 0;
  if (AllowPlainInitializers(model)) context.shapes.Clear();
  Graph& graph = model.graph();
  MILL_ASSIGN_OR_RETURN(const auto starts, FindValues(model, options.inputs, "--inputs"));
  EditOptions of_new_inputs{.input_shapes = options.input_shapes};
  std::erase_if(of_new_inputs.input_shapes, [&](const auto& request) {
    return std::ranges::count(graph.inputs(), request.first, &Value::name) > 0;
  });
  MILL_ASSIGN_OR_RETURN(const auto inputs, MakeInputs(starts, model, context.shapes));
  MILL_RETURN_IF_ERROR(SetShapes(of_new_inputs, model, context).status());
  for (const Value* input : inputs)
    WarnOfUnknownRank(input->name(), input->declaration()->type, "; pass --input-shape", context);

  MILL_ASSIGN_OR_RETURN(const auto outputs, FindValues(model, options.outputs, "--outputs"));
  if (!outputs.empty()) MILL_RETURN_IF_ERROR(SetOutputs(outputs, graph, context));
  EraseWhatIsCutOff(graph);
  MILL_RETURN_IF_ERROR(SetInputs(inputs, graph));
  return std::ssize(inputs) + std::ssize(outputs);
}

}  // namespace onnxmill::internal
