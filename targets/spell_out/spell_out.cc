#include "targets/spell_out/spell_out.h"

#include <algorithm>
#include <utility>

#include "passes/opset/convert.h"
#include "targets/spell_out/spellings.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/qualified_type.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace spell_out {

std::optional<int64_t> Speller::SizeOf(int index, int axis) const {
  const Facts& facts = in(index);
  return axis < facts.rank() && -axis <= facts.rank() ? facts.dim(axis).constant() : std::nullopt;
}

bool Speller::HasInputsFrom(int first) const {
  for (int i = first; i < node.input_count(); ++i) {
    if (input(i)) return true;
  }
  return false;
}

bool Speller::IsUsed(int output) const {
  return node.output(output) && !node.output(output)->uses().empty();
}

Ref Speller::Add(const char* op_type, std::vector<Ref> inputs) {
  return patch.Add({op_type}, std::move(inputs));
}

Ref Speller::AddIf(const char* op_type, Ref first, Ref second) {
  return second ? Add(op_type, {first, second}) : first;
}

Ref Speller::Length(Ref value, int64_t axis) {
  return Add("Gather", {Add("Shape", {value}), patch.Int(axis)});
}

Rewrite Speller::Finish(const std::vector<Ref>& results) {
  for (int i = 0; i < node.output_count(); ++i) {
    if (!IsUsed(i)) continue;
    if (i >= std::ssize(results) || !results[i])
      return Decline("one of its outputs has no spelling");
    patch.Replace(node.output(i), results[i]);
  }
  return std::move(patch);
}

namespace {

const std::vector<Spelling>& AllSpellings() {
  static const auto& spellings = *[] {
    auto* all = new std::vector<Spelling>;
    for (const auto add :
         {AddAttentionSpellings, AddLayerSpellings, AddQuantizedSpellings, AddRotarySpellings})
      add(*all);
    return all;
  }();
  return spellings;
}

// 0 if there is nothing to spell out.
int64_t LeastOpset(const Model& model, const SpellOutOptions& options) {
  int64_t opset = 0;
  for (const Node* node : AllNodes(model.graph())) {
    if (!options.lacks(*node)) continue;
    const std::string name = QualifiedType(*node);
    for (const Spelling& spelling : AllSpellings()) {
      if (std::ranges::count(spelling.operators, name) > 0)
        opset = std::max(opset, spelling.least_opset);
    }
  }
  return opset;
}

absl::StatusOr<int64_t> Run(const SpellOutOptions& options, Model& model, PassContext& context) {
  const int64_t opset = LeastOpset(model, options);
  if (opset == 0) return 0;
  MILL_ASSIGN_OR_RETURN(const int64_t conversions,
                        RequireOpset(model, opset, {}, "spelling out fused operators", context));
  std::vector<Pattern> patterns;
  for (const Spelling& spelling : AllSpellings()) {
    patterns.push_back({spelling.operators, [&](const Node& node, MatchContext& match) -> Rewrite {
                          if (!options.lacks(node)) return Decline("the target has it");
                          Speller speller{node, match, options};
                          return spelling.spell(speller);
                        }});
  }
  MILL_ASSIGN_OR_RETURN(const int64_t changes, RunPatterns(patterns, model, context));
  // Some runtimes and checkers refuse a model for merely importing a domain.
  const auto is_own = [](const Node* node) { return node->domain() == kMicrosoftDomain; };
  if (changes > 0 && model.functions.empty() &&
      std::ranges::none_of(AllNodes(model.graph()), is_own))
    std::erase_if(model.opsets, [](const Opset& it) { return it.domain == kMicrosoftDomain; });
  return conversions + changes;
}

}  // namespace
}  // namespace spell_out

Pass SpellOutPass(SpellOutOptions options) {
  return {"spell-out-operators", "Rewrite the fused operators that the target lacks in plain ones",
          std::bind_front(spell_out::Run, std::move(options))};
}

bool IsRuntimeOperator(const Node& node) {
  return node.domain() == kMicrosoftDomain || node.Is("SimplifiedLayerNormalization");
}

}  // namespace onnxmill::internal
