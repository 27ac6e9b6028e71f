// ONNX Runtime's norms that also form the sum before them: of a residual, or of embeddings.

#include <algorithm>

#include "passes/fusion/algebra.h"
#include "passes/fusion/builder.h"
#include "targets/ort/fusion.h"
#include "targets/ort/operation.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/rewrite/match.h"

namespace onnxmill::internal::ort {
namespace {

// Both operators work along the last axis of a sum, with vectors for parameters.
Refusal CheckNorm(const Node& norm, FusionContext& context) {
  if (!Producer(norm.input(0), "Add")) return Declined{"its input is not a sum"};
  const Facts& sum = context.facts(norm.input(0));
  if (sum.rank() != 2 && sum.rank() != 3) return Declined{"its input has not two or three axes"};
  if (const int64_t axis = norm.Int("axis", -1); axis != -1 && axis != sum.rank() - 1)
    return Declined{"it is not over the last axis alone"};
  if (norm.outputs().size() != 1) return Declined{"it also gives its statistics"};
  for (const Value* parameter : {norm.input(1), norm.input(2)}) {
    const Facts& facts = context.facts(parameter);
    // A computed parameter might depend on the sum, which the fused node gives only afterwards.
    if (parameter &&
        (parameter->producer() || facts.shape != Shape{sum.dim(-1)} || facts.type != sum.type))
      return Declined{"its scale or bias is not a stored vector that matches the input"};
  }
  return CheckType(norm.input(0), context);
}

// The fused operators have another default.
Attribute EpsilonOf(const Node& norm) { return {"epsilon", norm.Float("epsilon", 1e-5F)}; }

// The same shape, or one that lacks only the batch.
bool CanSkip(const Facts& skip, const Facts& sum) {
  if (skip.shape == sum.shape) return true;
  return sum.rank() == 3 && (skip.shape == Shape{sum.dim(1), sum.dim(2)} ||
                             skip.shape == Shape{1, sum.dim(1), sum.dim(2)});
}

Rewrite MatchResidual(const Node& norm, FusionContext& context) {
  if (auto refusal = CheckNorm(norm, context)) return *refusal;
  Value* sum = norm.input(0);
  const Node& add = *sum->producer();
  if (&add.graph() != &norm.graph()) return Decline("the sum is in an outer graph");
  const auto bias_of = [&](const Value* term) {
    return BiasOf(ExclusiveProducer(term, "Add"), context);
  };
  const auto fits = [&](const Value* term) {
    return SameShape(context.facts(term), context.facts(sum)) &&
           CanSkip(context.facts(OtherOperand(add, term)), context.facts(sum));
  };
  // The kernel takes its batch size from its first input, and does not check that of the second.
  const auto has_batch = [&](const Value* term) {
    const Facts& facts = context.proven.Of(term);
    const Facts& whole = context.proven.Of(sum);
    return context.facts(sum).rank() == 2 ||
           (facts.rank() == 3 && whole.rank() == 3 && facts.dim(0) == whole.dim(0));
  };
  const auto is_whole = [&](const Value* term) { return fits(term) && has_batch(term); };
  OperandPair terms =
      FindOperand(&add, [&](const Value* it) { return is_whole(it) && bias_of(it); });
  if (!terms) terms = FindOperand(&add, is_whole);
  if (!terms) terms = FindOperand(&add, [&](const Value* it) { return fits(it) && bias_of(it); });
  if (!terms) terms = FindOperand(&add, fits);
  if (!terms) return Decline("the terms of the sum are not known to have the same shape", &add);

  const auto biased = bias_of(terms.found);
  const bool is_layer_norm = norm.Is("LayerNormalization");
  Patch patch;
  std::vector<Ref> inputs = {biased ? biased->operand : terms.found, terms.other, norm.input(1)};
  if (!has_batch(terms.found))
    inputs[0] = patch.Add({"Expand"}, {inputs[0], patch.Add({"Shape"}, {terms.other})});
  if (is_layer_norm) inputs.emplace_back(norm.input(2));
  if (biased) inputs.emplace_back(biased->bias);
  const bool sum_is_needed = !sum->sole_user();
  const std::vector<Ref> outputs = patch.AddWithOutputs(
      OwnOperation(is_layer_norm ? "SkipLayerNormalization" : "SkipSimplifiedLayerNormalization",
                   {EpsilonOf(norm)}),
      std::move(inputs), sum_is_needed ? std::vector{true, false, false, true} : std::vector{true});
  patch.Replace(norm.output(), outputs[0]);
  if (sum_is_needed) patch.Replace(sum, outputs[3]);
  return patch;
}

// The two or three terms of a sum that nothing else uses.
std::vector<Value*> TermsOf(const Node& add) {
  const OperandPair nested =
      FindOperand(&add, [](const Value* it) { return ExclusiveProducer(it, "Add"); });
  if (!nested) return add.inputs();
  return {nested.found->producer()->input(0), nested.found->producer()->input(1), nested.other};
}

struct Lookup {
  const Value* rows;
  Value* table;
  Value* ids;
};

std::optional<Lookup> LookupOf(const Value* term, const Dim& width) {
  const Node* gather = SoleReader(term) ? Producer(term, "Gather") : nullptr;
  const Tensor* table = gather ? ConstantOf(gather->input(0)) : nullptr;
  if (!table || gather->Int("axis", 0) != 0 || table->rank() != 2 || width != table->dims()[1])
    return std::nullopt;
  return Lookup{term, gather->input(0), gather->input(1)};
}

Ref AddIds(Ref ids, const Facts& facts, Patch& patch) {
  return facts.type == DataType::kInt32 ? ids
                                        : patch.Add({"Cast", {{"to", DataType::kInt32}}}, {ids});
}

// Only positions may be shared by the batch. Sliced from a table of fixed length, they are as many
// as the tokens wherever the sum can be formed at all.
bool ArePositions(const Facts& ids, const Facts& sum) {
  if (ids.rank() != 1 && ids.rank() != 2) return false;
  const Dim& length = ids.dim(-1);
  const bool is_clamped = length.highest() > 1 && length.highest() < INT32_MAX &&
                          !length.constant() &&
                          length == Min(sum.dim(1), static_cast<int64_t>(length.highest()));
  return (length == sum.dim(1) || is_clamped) &&
         (ids.rank() == 1 || ids.dim(0) == 1 || ids.dim(0) == sum.dim(0));
}

Rewrite MatchEmbedding(const Node& norm, FusionContext& context) {
  if (auto refusal = CheckNorm(norm, context)) return *refusal;
  if (context.quantization != Quantization::kNone)
    return Decline("the fused operator takes no quantized tables");
  const Facts& sum = context.facts(norm.input(0));
  if (sum.rank() != 3 || !norm.input(2) || !norm.input(0)->sole_user())
    return Decline("it is not the only user of a sum of sequences, or has no bias");

  std::vector<Lookup> lookups;
  for (const Value* term : TermsOf(*norm.input(0)->producer())) {
    const auto lookup = LookupOf(term, sum.dim(2));
    if (!lookup) return Decline("a term is not a lookup in a table", term->producer());
    lookups.push_back(*lookup);
  }
  const auto is_per_token = [&](const Lookup& lookup) {
    return context.facts(lookup.ids).shape == Shape{sum.dim(0), sum.dim(1)};
  };
  std::ranges::stable_partition(lookups, is_per_token);
  const Lookup positions = lookups.back();
  lookups.pop_back();
  const Facts& position_ids = context.facts(positions.ids);
  if (!std::ranges::all_of(lookups, is_per_token) || !ArePositions(position_ids, sum))
    return Decline("the lookups are not known to have one id for each token");

  // The positions are often counted from the shape of the word embeddings.
  Builder builder(norm, context);
  for (const Lookup& lookup : lookups) {
    builder.ReadSizesFrom({}, {lookup.ids});
    builder.RedirectShapes(*lookup.rows);
  }
  Patch& patch = builder.patch;
  const auto ids = [&](const Lookup& it) { return AddIds(it.ids, context.facts(it.ids), patch); };
  Ref places = ids(positions);
  if (position_ids.rank() == 1)
    places = AddWithAxes(patch, context.opset, {"Unsqueeze"}, places, {0});
  const bool has_segments = lookups.size() == 2;
  // ONNX Runtime's shape inference expects the second output, the index of the mask.
  const std::vector<Ref> outputs = patch.AddWithOutputs(
      OwnOperation("EmbedLayerNormalization", {EpsilonOf(norm)}),
      {ids(lookups[0]), has_segments ? ids(lookups[1]) : Ref(), lookups[0].table, positions.table,
       has_segments ? lookups[1].table : nullptr, norm.input(1), norm.input(2), Ref(), places},
      {true, true});
  patch.Replace(norm.output(), outputs[0]);
  return std::move(builder).Finish();
}

}  // namespace

std::vector<Fusion> OwnFusion::EmbeddingFusions() const {
  return {{{"LayerNormalization"}, MatchEmbedding}};
}

std::vector<Fusion> OwnFusion::ResidualFusions() const {
  return {
      {{"LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"}, MatchResidual}};
}

}  // namespace onnxmill::internal::ort
