#include "check/pieces/cutter.h"

#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "toolkit/ir/clone.h"

namespace onnxmill::internal {
namespace {

std::unique_ptr<Model> WithoutMainGraph(const Model& model) {
  std::unique_ptr<Model> shell = Clone(model);
  Graph& graph = shell->graph();
  graph.ClearOutputs();
  for (Node* node : graph.nodes() | std::views::reverse) graph.EraseNode(node);
  graph.SetInputs({});
  for (Value* initializer : graph.initializers()) graph.EraseInitializer(initializer);
  graph.stray_declarations.clear();
  shell->CollectGarbage();
  return shell;
}

}  // namespace

Cutter::Cutter(const RunningOrder& order, bool declares_shapes)
    : order_(order), declares_shapes_(declares_shapes), shell_(WithoutMainGraph(order.model())) {
  const std::vector<Value*>& outputs = order.model().graph().outputs();
  for (int i = 0; i < std::ssize(outputs); ++i) output_indices_.emplace(outputs[i], i);
}

std::unique_ptr<Model> Cutter::Cut(const Piece& piece) {
  std::unique_ptr<Model> part = Clone(*shell_);
  Graph& graph = part->graph();
  Cloner cloner(Cloner::Naming::kKeep);
  absl::flat_hash_set<const Value*> present;
  std::vector<Value*> inputs;
  const auto import = [&](const Value& value) {
    if (!present.insert(&value).second) return;
    if (!MemoryEstimate::IsWeight(value)) {
      Value* input = inputs.emplace_back(graph.AddInput(value.name()));
      const bool is_declared = value.is_input() && value.declaration();
      input->set_declaration(is_declared ? *value.declaration() : DeclarationOf(value));
      cloner.Map(&value, input);
    } else if (value.producer()) {
      cloner.CopyNode(*value.producer(), graph, nullptr);
    } else if (Value* copy = cloner.CopyInitializer(value, graph); value.is_input()) {
      inputs.push_back(copy);
    }
  };
  const auto export_value = [&](Value* value) {
    const auto output = output_indices_.find(value);
    graph.AddOutput(cloner.Lookup(value),
                    output == output_indices_.end()
                        ? DeclarationOf(*value)
                        : order_.model().graph().output_declaration(output->second));
  };

  for (size_t step = piece.begin; step < piece.end; ++step) {
    for (const Value* operand : order_.operands(step)) import(*operand);
    cloner.CopyNode(*order_.steps()[step], graph, nullptr);
    for (Value* output : order_.steps()[step]->outputs()) {
      present.insert(output);
      if (order_.last_use(*output) >= piece.end) export_value(output);
    }
  }
  // The last piece also gives the outputs that are inputs or constants.
  if (piece.end == order_.steps().size()) {
    for (Value* output : order_.model().graph().outputs()) {
      if (IsComputed(*output)) continue;
      import(*output);
      export_value(output);
    }
  }
  graph.SetInputs(std::move(inputs));
  return part;
}

Declaration Cutter::DeclarationOf(const Value& crossing) {
  const Facts& facts = shapes_.Of(&crossing);
  return {declares_shapes_ ? facts.ToType() : Type::OfTensor(facts.type)};
}

}  // namespace onnxmill::internal
