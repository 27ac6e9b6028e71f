// Gives a model for generation the interface that generation loops expect: the customary names, and
// caches of the type in which attention computes, since no Cast may stand in a buffer that is
// shared.

#include "absl/container/flat_hash_map.h"
#include "passes/generation/decoder.h"
#include "passes/generation/passes.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

// Whether nothing but `reader` needs the elements of the value.
bool IsOnlyReadBy(const Value& value, const Node& reader) {
  return std::ranges::all_of(value.uses(), [&](const Use& use) {
    return use.node == &reader || HasTrait(*use.node, trait::kReadsShape);
  });
}

int64_t Rename(const absl::flat_hash_map<std::string, Value*>& wanted, Model& model) {
  int64_t changes = 0;
  for (const Graph* graph : AllGraphs(model.graph())) {
    for (Value* value : DefinedValues(*graph)) {
      const auto claim = wanted.find(value->name());
      if (claim != wanted.end() && claim->second != value)
        value->set_name(model.FreshName(value->name()));
    }
  }
  for (const auto& [name, value] : wanted) {
    changes += value->name() != name;
    value->set_name(name);
  }
  return changes;
}

}  // namespace

int64_t RemoveCacheCasts(Model& model) {
  Graph& graph = model.graph();
  int64_t changes = 0;
  for (const auto& [attention, past, present] : FindCacheLinks(model)) {
    const Node* before = Producer(past, "Cast");
    const Node* after = SoleUser(present, "Cast");
    if (!before || !after || !before->input(0)->is_input() ||
        !IsOnlyReadBy(*before->input(0), *before) || after->output()->uses().size() != 1 ||
        !after->output()->is_graph_output())
      continue;
    const DataType type = CastTarget(*before);
    Value* input = before->input(0);
    Value* output = after->output();
    SetInputType(*input, type);
    graph.output_declaration(output->uses()[0].index).type.element = type;
    ReplaceValue(past, input);
    ReplaceValue(output, present);
    EraseIfUnused(past);
    EraseIfUnused(output);
    ++changes;
  }
  return changes;
}

absl::StatusOr<int64_t> BindInterface(Model& model, PassContext& context) {
  if (!ContextLengthOf(model)) return 0;
  const int64_t retyped = RemoveCacheCasts(model);
  MILL_ASSIGN_OR_RETURN(const Decoder decoder, FindDecoder(model));
  absl::flat_hash_map<std::string, Value*> names = {
      {"input_ids", decoder.tokens}, {"attention_mask", decoder.mask}, {"logits", decoder.logits}};
  int index = 0;
  for (const auto& [attention, past, present] : FindCacheLinks(model)) {
    if (!past->is_input() || !present->is_graph_output() ||
        InputType(*past) != InputType(*decoder.caches[0])) {
      return ModelError("the cache of ", Describe(*attention),
                        " would have another type than the others; exclude all of them or none");
    }
    const std::string part = absl::StrCat(index / 2, index % 2 == 0 ? ".key" : ".value");
    names["past_key_values." + part] = past;
    names["present." + part] = present;
    ++index;
  }
  const int64_t renamed = Rename(names, model);
  if (renamed > 0) {
    context.notes.push_back(
        {Note::Audience::kSummary, "generation", "",
         "its inputs and outputs are now input_ids, attention_mask, "
         "past_key_values.N.key and .value, logits, and present.N.key and .value"});
  }
  return retyped + renamed;
}

}  // namespace onnxmill::internal
