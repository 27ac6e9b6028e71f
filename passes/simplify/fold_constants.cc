// Replaces a node by its result where that is known: because shape inference proved it, or because
// every input is constant. Weights become recipes, so folding reads none of them.
//
// Left alone are random operators, overridable initializers, DequantizeLinear (somebody quantized
// on purpose) and the QuantizeLinear before one, copies and widenings of a weight, and whatever the
// budgets below don't cover.

#include <algorithm>
#include <functional>

#include "passes/simplify/evaluate.h"
#include "passes/simplify/operators.h"
#include "passes/simplify/passes.h"
#include "passes/simplify/sizes.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

// One fold may grow the model by this or by a thousandth of its weights; all together, by the
// second figure or by a hundredth.
constexpr int64_t kGrowthPerFold = 16 << 10;
constexpr int64_t kGrowthInAll = 1 << 20;
// A node takes about this much room in the file, so a smaller result costs nothing.
constexpr int64_t kNodeBytes = 128;
// Results that are not recipes stay in memory until the save. These limits do not follow
// --max-memory, which must not change the output.
constexpr int64_t kComputedPerFold = 8 << 20;
constexpr int64_t kComputedInAll = 24 << 20;

struct Budget {
  int64_t weight_bytes;
  int64_t& grown;
  int64_t& computed;

  bool AllowsGrowth(int64_t bytes) const {
    return bytes <= kNodeBytes || (bytes <= std::max(kGrowthPerFold, weight_bytes / 1000) &&
                                   grown + bytes <= std::max(kGrowthInAll, weight_bytes / 100));
  }
};

bool HasConstantInputs(const Node& node) {
  return std::ranges::all_of(node.inputs(),
                             [](const Value* input) { return !input || input->constant(); });
}

std::optional<int64_t> ResultBytes(const Node& node, ShapeAnalysis& shapes) {
  int64_t bytes = 0;
  for (const Value* output : node.outputs()) {
    const auto dims = shapes.Of(output).dims();
    const auto count = dims ? CheckedElementCount(*dims) : std::nullopt;
    if (!count || bytes > INT64_MAX / 4) return std::nullopt;
    const DataType type = shapes.Of(output).type;
    bytes += type == DataType::kString ? *count * int64_t{sizeof(std::string)}
                                       : PackedBytes(type, *count);
  }
  return bytes;
}

// Whether all users of a constant fold, to no more than its size together: parts cut from a weight.
bool IsDividedAmongUsers(const Value& value, ShapeAnalysis& shapes) {
  if (std::ssize(value.uses()) > kMaxMergedOperands) return false;
  int64_t left = value.constant()->byte_size();
  return std::ranges::all_of(value.uses(), [&](const Use& use) {
    if (!use.node->IsAnyOf({"Gather", "Slice"}) || !HasConstantInputs(*use.node)) return false;
    const auto bytes = ResultBytes(*use.node, shapes);
    return bytes && (left -= *bytes) >= 0;
  });
}

// The bytes of the inputs that go with the node.
int64_t FreedBytes(const Node& node, ShapeAnalysis& shapes) {
  int64_t bytes = 0;
  for (const Value* input : node.inputs()) {
    if (input && (input->uses().size() == 1 || IsDividedAmongUsers(*input, shapes)))
      bytes += input->constant()->byte_size();
  }
  return bytes;
}

// Whether the result only feeds a reduction that will fold in turn, as the squares in a norm of a
// constant table do. It then costs the model nothing.
bool IsReducedAway(const Node& node) {
  const Node* user = node.output_count() == 1 ? node.output()->sole_user() : nullptr;
  return user && HasTrait(node, trait::kUnary | trait::kBroadcasts) &&
         HasTrait(*user, trait::kReduces) && HasTrait(*user, trait::kFolds) &&
         (!user->input(1) || user->input(1)->constant());
}

bool IsAffordable(const Node& node, int64_t growth, const Budget& budget) {
  const bool copies = IsReshaping(node) || node.IsAnyOf({"Cast", "Transpose"});
  return copies ? growth < kWeightBytes : budget.AllowsGrowth(growth);
}

// Small results are computed at once, so that later folds don't build on towers of recipes.
absl::Status ReadSmallOnes(std::vector<Tensor>& tensors) {
  for (Tensor& tensor : tensors) {
    if (!tensor.recipe() || tensor.byte_size() >= kWeightBytes) continue;
    MILL_ASSIGN_OR_RETURN(tensor, tensor.InMemory());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> Compute(const Node& node, std::optional<int64_t> result_bytes,
                                            MatchContext& context, Budget& budget) {
  std::vector<Tensor> results = DescribeAsRecipes(node, context.shapes);
  if (!results.empty() && IsSimpleRecipe(results[0])) {
    MILL_RETURN_IF_ERROR(ReadSmallOnes(results));
    return results;
  }
  const int64_t bytes = result_bytes.value_or(0);
  if (bytes > kComputedPerFold ||
      (bytes >= kWeightBytes && budget.computed + bytes > kComputedInAll)) {
    return std::vector<Tensor>();
  }
  MILL_ASSIGN_OR_RETURN(results, Evaluate(node, context.shapes));
  int64_t input_bytes = 0;
  for (const Value* input : node.inputs())
    input_bytes += input ? input->constant()->byte_size() : 0;
  if (results.empty() && context.runtime && input_bytes <= kComputedPerFold) {
    results = EvaluateInRuntime(node, *context.runtime);
  } else if (results.empty() && context.runtime && HasTrait(node, trait::kReduces)) {
    results = ReduceInSlabs(node, kComputedPerFold, context.shapes, *context.runtime);
  }
  return results;
}

// A folded weight keeps the name that users know it by.
std::string_view NameFor(const Node& node, const Value& output) {
  const Value* input = node.input(0);
  const bool is_weight = ConstantOf(input) && input->constant()->byte_size() >= kWeightBytes;
  return is_weight ? input->name() : output.name();
}

Rewrite FoldProven(const Node& node, MatchContext& context) {
  if (node.output_count() != 1 || !node.output() || node.Is("Identity"))
    return Decline("it is not a single result");
  const Facts& facts = context.facts(node.output());
  const auto values = facts.elements ? ToDims(*facts.elements) : std::nullopt;
  if (!values) return Decline("its elements are not known");
  Patch patch;
  patch.Replace(node.output(), patch.Constant(MakeIntTensor(facts.type, *facts.dims(), *values),
                                              node.output()->name()));
  return patch;
}

Rewrite FoldComputed(const Node& node, MatchContext& context, Budget& budget) {
  if (!HasConstantInputs(node)) return Decline("an input is not constant");
  const std::vector<Value*> outputs = node.outputs();
  if (outputs.empty() || node.IsAnyOf({"Identity", "Constant"}))
    return Decline("there is nothing to compute");
  if (!node.is_standard() || !IsDeterministic(node)) return Decline("it may be random");
  if (node.Is("DequantizeLinear")) return Decline("it keeps a weight quantized");
  for (const Value* output : outputs) {
    if (context.facts(output).type == DataType::kUndefined)
      return Decline("a result is not a tensor");
  }
  const auto expected = ResultBytes(node, context.shapes);
  // Without a known size, only operators whose result is bounded by their input's are tried.
  if (!expected && !HasTrait(node, trait::kFilters))
    return Decline("the size of its result is not known");
  const int64_t freed =
      FreedBytes(node, context.shapes) +
      (IsReducedAway(node) && node.input(0) && expected == node.input(0)->constant()->byte_size()
           ? *expected
           : 0);
  if (!IsAffordable(node, expected.value_or(0) - freed, budget))
    return Decline("it would grow the model");

  MILL_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                        Compute(node, expected, context, budget));
  if (results.size() != outputs.size()) return Decline("it can't be computed here");
  Patch patch;
  int64_t bytes = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Facts& facts = context.facts(outputs[i]);
    if (results[i].type() != facts.type || (expected && results[i].dims() != facts.dims())) {
      return Decline("the runtime and the standard disagree on its result");
    }
    bytes += results[i].byte_size();
    patch.Replace(outputs[i], patch.Constant(results[i], NameFor(node, *outputs[i])));
  }
  if (!IsAffordable(node, bytes - freed, budget)) return Decline("it would grow the model");
  if (bytes - freed > kNodeBytes) budget.grown += bytes - freed;
  if (bytes >= kWeightBytes && results[0].buffer() && !IsReshaping(node)) budget.computed += bytes;
  return patch;
}

int64_t WeightBytes(const Model& model) {
  int64_t bytes = 0;
  for (const Graph* graph : AllGraphs(model.graph())) {
    for (const Value* value : Prefetched(graph->initializers()))
      bytes += value->constant() ? value->constant()->byte_size() : 0;
  }
  return bytes;
}

}  // namespace

absl::StatusOr<int64_t> FoldConstants(QdqPairs pairs, Model& model, PassContext& context) {
  Budget budget{WeightBytes(model), context.folded.grown_bytes, context.folded.computed_bytes};
  const auto fold = [&](const Node& node, MatchContext& match) {
    if (pairs == QdqPairs::kKeep && IsInQdqPair(node)) return Decline("it is part of a QDQ pair");
    return FoldComputed(node, match, budget);
  };
  return RunPatterns({{{}, FoldProven}, {{}, fold}}, model, context);
}

Pass FoldConstantsPass() {
  return {"fold-constants", "Compute what does not depend on the inputs",
          std::bind_front(FoldConstants, QdqPairs::kKeep), /*keeps_facts=*/true};
}

}  // namespace onnxmill::internal
