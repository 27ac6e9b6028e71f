// Lowers recognized attention to the standard Attention or to ONNX Runtime's MultiHeadAttention.
// docs/fusion.md has the measurements behind the choice.

#include <algorithm>

#include "passes/fusion/algebra.h"
#include "passes/fusion/attention.h"

namespace onnxmill::internal {
namespace {

// Expand, Where and Max with broadcasting.
constexpr int64_t kOldestOpset = 9;

class Lowering {
 public:
  Lowering(const Node& softmax, Attention attention, FusionContext& context)
      : attention_(std::move(attention)),
        mask_(ClassifyMask(attention_, context)),
        builder_(softmax, context),
        context_(context) {}

  Rewrite Lower() && {
    const bool is_capped = attention_.softcap != 0;
    if (is_capped && mask_.kind != MaskForm::Kind::kNone) {
      return Decline("ONNX Runtime would apply the cap after the mask, and give another result");
    }
    // On the CPU the standard operator is the fastest with a cache, and reads grouped heads in
    // place.
    const bool suits_cpu = attention_.key_cache || attention_.key.count != attention_.heads;
    const bool needs_standard = !context_.for_runtime() || is_capped;
    is_standard_ = (needs_standard || (context_.target == Target::kOrtCpu && suits_cpu)) &&
                   context_.HasOperator("Attention", kAttentionOpset);
    if (needs_standard && !is_standard_) return Decline("Attention needs opset 23");
    if (context_.opset < kOldestOpset) return Decline("building its mask needs opset 9");

    ChooseKeyHeads();
    if (auto refusal = RedirectShapes()) return *refusal;
    if (is_standard_) {
      AddStandard();
    } else {
      AddMultiHead();
    }
    return std::move(builder_).Finish();
  }

 private:
  const Heads& NewKeys() const { return has_cache_ ? attention_.key_cache->fresh : attention_.key; }
  const Heads& NewValues() const {
    return has_cache_ ? attention_.value_cache->fresh : attention_.value;
  }
  Value* PastKeys() const { return has_cache_ ? attention_.key_cache->past : nullptr; }
  Value* PastValues() const { return has_cache_ ? attention_.value_cache->past : nullptr; }

  void ChooseKeyHeads() {
    // ONNX Runtime 1.24 refuses grouped heads together with a bias for each head.
    const bool can_group = is_standard_ && attention_.key.count == attention_.value.count &&
                           !VariesByHead(attention_, mask_, context_);
    key_heads_ = can_group ? attention_.key.count : attention_.heads;
    has_cache_ = attention_.key_cache && attention_.key.count == key_heads_ &&
                 (is_standard_ || attention_.key.size == attention_.value.size);
  }

  // Each size is read from what comes before the value that it was read from, so no cycle forms.
  bool RedirectShapesOf(const std::vector<Value*>& values, const std::vector<Value*>& earlier) {
    builder_.ReadSizesFrom({}, earlier);
    bool all = true;
    for (const Value* value : values) all &= builder_.RedirectShapes(*value);
    return all;
  }

  bool RedirectShapesOf(const Heads& heads, const std::optional<Cache>& cache) {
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
  Refusal RedirectShapes() {
    const std::vector<Value*> operands = {attention_.query.source, NewKeys().source, PastKeys()};
    bool all = RedirectShapesOf(attention_.query, std::nullopt) &&
               RedirectShapesOf(attention_.key, attention_.key_cache) &&
               RedirectShapesOf(attention_.value, attention_.value_cache);
    builder_.ReadSizesFrom({}, operands);
    for (const auto& [value, shape] : attention_.scores)
      all &= builder_.RedirectShapes(*value, shape);
    if (!all) {
      return Declined{"the shape of an intermediate result is needed elsewhere",
                      attention_.scores.front().value->producer()};
    }
    std::vector<Value*> terms;
    terms.reserve(mask_.terms.size());
    for (const MaskTerm& term : mask_.terms) terms.push_back(term.value);
    builder_.ReadSizesFrom(std::move(terms), operands);
    return std::nullopt;
  }

  // Whether the operators' own causal masks are this one: they count from the cache's end.
  bool IsCausal() const {
    return mask_.kind == MaskForm::Kind::kCausal && NewKeys().length == attention_.query.length;
  }

  Ref AddBias() {
    if (mask_.kind == MaskForm::Kind::kNone || IsCausal()) return {};
    return AddAttentionBias(attention_, mask_, builder_);
  }

  void AddNode(Operation operation, std::vector<Ref> inputs, Layout layout) {
    operation.attributes.emplace_back("scale", static_cast<float>(attention_.scale));
    const std::vector<Ref> outputs = builder_.patch.AddWithOutputs(
        std::move(operation), std::move(inputs), std::vector(has_cache_ ? 3 : 1, true));
    ReplaceHeads(attention_.result.value, attention_.result.shape, attention_.heads, outputs[0],
                 layout, builder_);
    if (!has_cache_) return;
    builder_.patch.Replace(attention_.key.source, outputs[1]);
    builder_.patch.Replace(attention_.value.source, outputs[2]);
  }

  void AddStandard() {
    // All three operands have the same layout: the one that most of them have already.
    const int merged = (attention_.query.layout == Layout::kMerged) +
                       (NewKeys().layout == Layout::kMerged) +
                       (NewValues().layout == Layout::kMerged);
    const bool repeats = NewKeys().count != key_heads_;
    const Layout layout = merged >= 2 && !repeats ? Layout::kMerged : Layout::kSplit;
    Operation operation{"Attention"};
    std::vector<Attribute>& attributes = operation.attributes;
    if (layout == Layout::kMerged) {
      attributes.emplace_back("q_num_heads", attention_.heads);
      attributes.emplace_back("kv_num_heads", key_heads_);
    }
    if (IsCausal()) attributes.emplace_back("is_causal", 1);
    if (attention_.softcap != 0)
      attributes.emplace_back("softcap", static_cast<float>(attention_.softcap));
    AddNode(
        std::move(operation),
        {AddHeads(attention_.query, layout, attention_.heads, builder_),
         AddHeads(NewKeys(), layout, key_heads_, builder_),
         AddHeads(NewValues(), layout, key_heads_, builder_), AddBias(), PastKeys(), PastValues()},
        layout);
  }

  void AddMultiHead() {
    // It takes split keys and values only without a cache, and with heads of one size.
    const bool are_split = NewKeys().layout != Layout::kMerged || NewKeys().count != key_heads_;
    const Layout layout = are_split && !has_cache_ && NewKeys().size == NewValues().size
                              ? Layout::kSplit
                              : Layout::kMerged;
    Operation operation = RuntimeOperation("MultiHeadAttention", {{"num_heads", attention_.heads}});
    const bool is_padding = mask_.kind == MaskForm::Kind::kPadding;
    if (IsCausal()) operation.attributes.emplace_back("unidirectional", 1);
    if (is_padding)
      operation.attributes.emplace_back("mask_filter_value",
                                        static_cast<float>(mask_.hidden_score));
    AddNode(std::move(operation),
            {AddHeads(attention_.query, Layout::kMerged, attention_.heads, builder_),
             AddHeads(NewKeys(), layout, key_heads_, builder_),
             AddHeads(NewValues(), layout, key_heads_, builder_), Ref(),
             is_padding ? AddKeyMask(attention_, mask_, builder_) : Ref(),
             is_padding ? Ref() : AddBias(), PastKeys(), PastValues()},
            Layout::kMerged);
  }

  const Attention attention_;
  const MaskForm mask_;
  Builder builder_;
  FusionContext& context_;
  bool is_standard_ = false;
  bool has_cache_ = false;
  int64_t key_heads_ = 0;
};

Rewrite FuseAttention(const Node& softmax, FusionContext& context) {
  Attention attention;
  if (auto refusal = MatchAttention(softmax, context, attention)) return *refusal;
  return Lowering(softmax, std::move(attention), context).Lower();
}

}  // namespace

Fusion AttentionFusion() { return {{"Softmax"}, FuseAttention}; }

}  // namespace onnxmill::internal
