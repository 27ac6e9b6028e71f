// Turns the terms of a mask into what fused operators take. Every layer builds the same nodes from
// the same terms, so they are merged and the mask is computed once.

#include <algorithm>
#include <cmath>

#include "passes/fusion/attention.h"
#include "passes/fusion/mask_facts.h"
#include "toolkit/rewrite/build.h"

namespace onnxmill::internal {
namespace {

using Kind = MaskTerm::Kind;

double FiniteFill(double fill, DataType type) {
  return type == DataType::kFloat && std::isfinite(static_cast<float>(fill))
             ? fill
             : std::max(fill, FiniteFloor(type));
}

// The facts of what the term adds to the scores.
MaskFacts EffectOf(const MaskTerm& term, DataType type, MatchContext& context) {
  const auto effect = [&](double element) {
    if (term.kind == Kind::kAdd) return element * term.number;
    return (element != 0) == (term.kind == Kind::kKeepWhere) ? 0 : FiniteFill(term.number, type);
  };
  MaskFacts facts = AnalyzeMask(term.value, context);
  std::ranges::transform(facts.levels, facts.levels.begin(), effect);
  std::ranges::sort(facts.levels);
  if (facts.triangle)
    facts.triangle = {facts.triangle->edge, effect(facts.triangle->inside),
                      effect(facts.triangle->outside)};
  return facts;
}

// Whether the scores are [B, N, S, T] where the term is applied.
bool MeetsSplitScores(const MaskTerm& term, const Attention& attention) {
  return term.leading.size() == 2 && term.leading[1] == attention.heads;
}

bool IsCausal(const MaskTerm& term, const MaskFacts& effect, const Attention& attention,
              MatchContext& context) {
  const Dim& queries = attention.query.length;
  const Dim& keys = attention.key.length;
  const Facts& facts = context.facts(term.value);
  return effect.triangle && effect.triangle->edge == keys - queries &&
         effect.triangle->inside == 0 && effect.triangle->outside <= kHidingScore &&
         facts.dim(-2) == queries && facts.dim(-1) == keys;
}

// The term's value with four axes that broadcast to [B, N, S, T]. Sets `shape`.
Ref AddPlaced(const MaskTerm& term, const Attention& attention, Shape& shape, Builder& builder) {
  Shape from = *builder.context.facts(term.value).shape;
  shape = Broadcast(Shape(std::max<size_t>(term.leading.size() + 2, 4), 1), from);
  if (MeetsSplitScores(term, attention)) return builder.Reshape(term.value, from, shape);
  const Dim rows = shape.end()[-2];
  const Dim columns = shape.back();
  if (Product(shape, 0, shape.size() - 2) == 1) {
    shape = {1, 1, rows, columns};
    return builder.Reshape(term.value, from, shape);
  }
  // The batch is spread over other axes, along which the term must be spelled out.
  Shape full = term.leading;
  const bool same_for_heads = full.back() == attention.heads && shape.end()[-3] == 1;
  if (same_for_heads) full.back() = 1;
  full.insert(full.end(), {attention.query.length, attention.key.length});
  const Ref expanded = builder.Expand(term.value, from, full);
  shape = {attention.query.batch, same_for_heads ? 1 : attention.heads, attention.query.length,
           attention.key.length};
  return builder.Reshape(expanded, from, shape);
}

// What a kAdd term adds, in `type`.
Ref AddAddend(const MaskTerm& term, Ref placed, DataType type, Builder& builder) {
  const DataType own_type = builder.context.facts(term.value).type;
  if (term.number != 1)
    placed = builder.patch.Add({"Mul"}, {placed, builder.Scalar(own_type, term.number)});
  if (own_type == type) return placed;
  placed = builder.patch.Add({"Max"}, {placed, builder.Scalar(own_type, FiniteFloor(type))});
  return builder.patch.Add({"Cast", {{"to", type}}}, {placed});
}

}  // namespace

MaskForm ClassifyMask(const Attention& attention, MatchContext& context) {
  const DataType type = context.facts(attention.result.value).type;
  MaskForm form{MaskForm::Kind::kNone};
  bool is_causal = true;
  bool only_hides = true;
  bool is_padding = false;
  for (const MaskTerm& term : attention.mask) {
    const MaskFacts effect = EffectOf(term, type, context);
    const std::vector<double>& levels = effect.levels;
    if (levels == std::vector{0.0}) continue;
    form.terms.push_back(term);
    form.is_finite &= !levels.empty() && std::isfinite(levels.front());
    is_causal &= IsCausal(term, effect, attention, context);
    only_hides &= !levels.empty() && std::ranges::all_of(levels, [](double it) {
      return it == 0 || it <= kHidingScore;
    });
    constexpr uint64_t kQueriesAndHeads = 0b110;
    is_padding = form.terms.size() == 1 && only_hides && levels.size() == 2 && levels[1] == 0 &&
                 (effect.varies & kQueriesAndHeads) == 0 && MeetsSplitScores(term, attention);
    if (is_padding) form.hidden_score = FiniteFill(levels[0], type);
  }
  if (form.terms.empty()) return form;
  form.kind = is_causal    ? MaskForm::Kind::kCausal
              : is_padding ? MaskForm::Kind::kPadding
                           : MaskForm::Kind::kBias;
  return form;
}

Ref AddAttentionBias(const Attention& attention, const MaskForm& form, Builder& builder) {
  const DataType type = builder.context.facts(attention.result.value).type;
  Patch& patch = builder.patch;
  Ref bias;
  Shape shape;
  for (const MaskTerm& term : form.terms) {
    Shape term_shape;
    const Ref placed = AddPlaced(term, attention, term_shape, builder);
    shape = Broadcast(shape, term_shape);
    if (term.kind == Kind::kAdd) {
      const Ref addend = AddAddend(term, placed, type, builder);
      bias = bias ? patch.Add({"Add"}, {bias, addend}) : addend;
      continue;
    }
    Ref if_true = bias ? bias : builder.Scalar(type, 0);
    Ref if_false = builder.Scalar(type, FiniteFill(term.number, type));
    if (term.kind == Kind::kHideWhere) std::swap(if_true, if_false);
    bias = patch.Add({"Where"}, {placed, if_true, if_false});
  }
  // Terms that are finite apart may overflow together, and so may half precision and a score.
  const bool may_overflow = !form.is_finite || form.terms.size() > 1 ||
                            (type == DataType::kFloat16 && form.terms[0].kind == Kind::kAdd);
  if (attention.survives_empty_rows && may_overflow)
    bias = patch.Add({"Max"}, {bias, builder.Scalar(type, FiniteFloor(type))});
  // Kernels broadcast a bias over the batch and the heads only.
  return builder.Expand(bias, shape, {attention.query.length, attention.key.length});
}

Ref AddKeyMask(const Attention& attention, const MaskForm& form, Builder& builder) {
  const MaskTerm& term = form.terms[0];
  const int64_t opset = builder.context.opset;
  Patch& patch = builder.patch;
  Shape shape;
  Ref seen = AddPlaced(term, attention, shape, builder);
  if (shape[1] != 1 || shape[2] != 1) seen = AddSlice(patch, opset, seen, {0, 0}, {1, 1}, {1, 2});
  seen = AddWithAxes(patch, opset, {"Squeeze"}, seen, {1, 2});
  // What is added is 0 for just the keys that are seen.
  if (term.kind == Kind::kAdd) seen = patch.Add({"Cast", {{"to", DataType::kBool}}}, {seen});
  if (term.kind != Kind::kKeepWhere) seen = patch.Add({"Not"}, {seen});
  shape = {shape[0], shape[3]};
  return builder.Expand(patch.Add({"Cast", {{"to", DataType::kInt32}}}, {seen}), shape,
                        {attention.query.batch, attention.key.length});
}

bool VariesByHead(const Attention& attention, const MaskForm& form, MatchContext& context) {
  return std::ranges::any_of(form.terms, [&](const MaskTerm& term) {
    const Facts& facts = context.facts(term.value);
    if (facts.rank() < 3) return false;
    return MeetsSplitScores(term, attention) ? facts.dim(-3) != 1
                                             : Product(*facts.shape, 0, facts.rank() - 2) != 1;
  });
}

}  // namespace onnxmill::internal
