#include "passes/fusion/attention_block.h"

#include <utility>

#include "passes/fusion/support.h"
#include "toolkit/ops/opsets.h"

namespace onnxmill::internal {
namespace {

Rewrite FuseAttention(const Node& softmax, FusionContext& context) {
  Attention attention;
  if (auto refusal = MatchAttention(softmax, context, attention)) return *refusal;
  AttentionBlock block(softmax, std::move(attention), context);
  return context.support.LowerAttention(block);
}

}  // namespace

Fusion AttentionFusion() { return {{"Softmax"}, FuseAttention}; }

AttentionBlock::AttentionBlock(const Node& softmax, Attention recognized, FusionContext& context)
    : attention(std::move(recognized)),
      mask(ClassifyMask(attention, context)),
      builder(softmax, context) {}

Rewrite AttentionBlock::LowerToStandard(bool groups_heads) {
  if (!builder.context.HasOperator("Attention", since::kAttention))
    return Decline("Attention needs opset 23");
  if (auto refusal = Prepare({.groups_heads = groups_heads, .extends_cache = true}))
    return *refusal;
  // All three operands have the same layout: the one that most of them have already.
  const int merged = (attention.query.layout == Layout::kMerged) +
                     (NewKeys().layout == Layout::kMerged) +
                     (NewValues().layout == Layout::kMerged);
  const bool repeats = NewKeys().count != key_heads_;
  const Layout layout = merged >= 2 && !repeats ? Layout::kMerged : Layout::kSplit;
  Operation operation{"Attention"};
  std::vector<Attribute>& attributes = operation.attributes;
  if (layout == Layout::kMerged) {
    attributes.emplace_back("q_num_heads", attention.heads);
    attributes.emplace_back("kv_num_heads", key_heads_);
  }
  if (IsCausal()) attributes.emplace_back("is_causal", 1);
  if (attention.softcap != 0)
    attributes.emplace_back("softcap", static_cast<float>(attention.softcap));
  return Finish(
      std::move(operation),
      {AddQueries(layout), AddKeys(layout), AddValues(layout), AddBias(), PastKeys(), PastValues()},
      layout);
}

Refusal AttentionBlock::Prepare(Abilities abilities) {
  if (builder.context.opset < since::kWhere) return Declined{"building its mask needs opset 9"};
  const bool groups = abilities.groups_heads && attention.key.count == attention.value.count;
  key_heads_ = groups ? attention.key.count : attention.heads;
  has_cache_ = abilities.extends_cache && attention.key_cache && attention.key.count == key_heads_;
  return RedirectShapes();
}

const Heads& AttentionBlock::NewKeys() const {
  return has_cache_ ? attention.key_cache->fresh : attention.key;
}

const Heads& AttentionBlock::NewValues() const {
  return has_cache_ ? attention.value_cache->fresh : attention.value;
}

Value* AttentionBlock::PastKeys() const { return has_cache_ ? attention.key_cache->past : nullptr; }

Value* AttentionBlock::PastValues() const {
  return has_cache_ ? attention.value_cache->past : nullptr;
}

bool AttentionBlock::IsCausal() const {
  return mask.kind == MaskForm::Kind::kCausal && NewKeys().length == attention.query.length;
}

Ref AttentionBlock::AddQueries(Layout layout) {
  return AddHeads(attention.query, layout, attention.heads, builder);
}

Ref AttentionBlock::AddKeys(Layout layout) {
  return AddHeads(NewKeys(), layout, key_heads_, builder);
}

Ref AttentionBlock::AddValues(Layout layout) {
  return AddHeads(NewValues(), layout, key_heads_, builder);
}

Ref AttentionBlock::AddBias() {
  if (mask.kind == MaskForm::Kind::kNone || IsCausal()) return {};
  return AddAttentionBias(attention, mask, builder);
}

Rewrite AttentionBlock::Finish(Operation operation, std::vector<Ref> inputs, Layout layout) {
  operation.attributes.emplace_back("scale", static_cast<float>(attention.scale));
  const std::vector<Ref> outputs = builder.patch.AddWithOutputs(
      std::move(operation), std::move(inputs), std::vector(has_cache_ ? 3 : 1, true));
  ReplaceHeads(attention.result.value, attention.result.shape, attention.heads, outputs[0], layout,
               builder);
  if (has_cache_) {
    builder.patch.Replace(attention.key.source, outputs[1]);
    builder.patch.Replace(attention.value.source, outputs[2]);
  }
  return std::move(builder).Finish();
}

// Each size is read from what comes before the value that it was read from, so no cycle forms.
bool AttentionBlock::RedirectShapesOf(const std::vector<Value*>& values,
                                      const std::vector<Value*>& earlier) {
  builder.ReadSizesFrom({}, earlier);
  bool all = true;
  for (const Value* value : values) all &= builder.RedirectShapes(*value);
  return all;
}

bool AttentionBlock::RedirectShapesOf(const Heads& heads, const std::optional<Cache>& cache) {
  if (!has_cache_ || !cache) {
    RedirectShapesOf(heads.passed, {heads.source});
    return true;
  }
  std::vector<Value*> values = heads.passed;
  values.push_back(heads.source);
  RedirectShapesOf(cache->fresh.passed, {cache->fresh.source});
  return RedirectShapesOf(values, {cache->past, cache->fresh.source});
}

// A mask is often cut or expanded to the shape of the keys or of the scores, which now go.
Refusal AttentionBlock::RedirectShapes() {
  const std::vector<Value*> operands = {attention.query.source, NewKeys().source, PastKeys()};
  bool all = RedirectShapesOf(attention.query, std::nullopt) &&
             RedirectShapesOf(attention.key, attention.key_cache) &&
             RedirectShapesOf(attention.value, attention.value_cache);
  builder.ReadSizesFrom({}, operands);
  for (const auto& [value, shape] : attention.scores) all &= builder.RedirectShapes(*value, shape);
  if (!all) {
    return Declined{"the shape of an intermediate result is needed elsewhere",
                    attention.scores.front().value->producer()};
  }
  std::vector<Value*> terms;
  terms.reserve(mask.terms.size());
  for (const MaskTerm& term : mask.terms) terms.push_back(term.value);
  builder.ReadSizesFrom(std::move(terms), operands);
  return std::nullopt;
}

}  // namespace onnxmill::internal
