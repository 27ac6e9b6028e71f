// Rotary embeddings come in two spellings, each with halves or with interleaved pairs:
//
//   x cos + join(-b, a) sin                     with doubled tables
//   join(a cos - b sin, b cos + a sin)

#include "passes/fusion/rotary_match.h"

#include <algorithm>

#include "passes/fusion/algebra.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/contents.h"
#include "toolkit/tensor/layout_recipes.h"

namespace onnxmill::internal {
namespace {

constexpr int kMaxRotarySteps = 12;

// The size of the last axis, or 0.
int64_t WidthOf(const Value* value, MatchContext& context) {
  const Facts& facts = context.facts(value);
  return facts.rank() > 0 ? facts.dim(-1).constant().value_or(0) : 0;
}

bool ActsOnLastAxis(const Node& node, MatchContext& context) {
  const int rank = context.facts(node.input(0)).rank();
  return rank > 0 && NormalizeAxis(node.Int("axis", 0), rank) == rank - 1;
}

// Whether `pairs` is `flat` with its last axis cut into rows of `row` elements.
bool IsCutInto(int64_t row, const Value* pairs, const Value* flat, MatchContext& context) {
  const int64_t width = WidthOf(flat, context);
  if (width == 0 || width % row != 0) return false;
  Shape shape = *context.facts(flat).shape;
  shape.back() = width / row;
  shape.emplace_back(row);
  return context.facts(pairs).shape == shape;
}

// What a Slice or a Split takes of its input's last axis alone.
std::optional<AxisPiece> CutOf(const Value* value, MatchContext& context) {
  const Node* node = value->producer();
  const int64_t size = WidthOf(value, context);
  if (!node || size == 0) return std::nullopt;
  if (node->Is("Split") && ActsOnLastAxis(*node, context)) {
    int64_t start = 0;
    for (int i = 0; i < value->output_index(); ++i) {
      if (WidthOf(node->output(i), context) == 0) return std::nullopt;
      start += WidthOf(node->output(i), context);
    }
    return AxisPiece{node->input(0), start, 1, size};
  }
  const auto slices = node->Is("Slice") ? SlicedAxes(*node, context.shapes) : std::nullopt;
  if (!slices || slices->size() != 1) return std::nullopt;
  const SlicedAxis& slice = slices->front();
  if (slice.axis != context.facts(value).rank() - 1 || !slice.start || !slice.start->constant() ||
      slice.step < 1 || slice.step > 2) {
    return std::nullopt;
  }
  return AxisPiece{node->input(0), *slice.start->constant(), slice.step, size};
}

// One member of each pair, taken from a value that was reshaped into pairs.
std::optional<AxisPiece> MemberOf(const Value* value, MatchContext& context) {
  const Node* node = value->producer();
  std::optional<AxisPiece> member;
  if (node && node->Is("Gather") && ActsOnLastAxis(*node, context) &&
      context.facts(node->input(1)).rank() == 0) {
    const auto index = ScalarOf(node->input(1));
    if (index == 0 || index == 1) member = {node->input(0), static_cast<int64_t>(*index)};
  } else if (node && IsReshaping(*node) && IsCutInto(1, node->input(0), value, context)) {
    member = CutOf(node->input(0), context);
  }
  const Node* reshape = member ? Producer(member->base, "Reshape") : nullptr;
  if (!reshape || !IsCutInto(2, member->base, reshape->input(0), context)) return std::nullopt;
  return AxisPiece{reshape->input(0), member->start, 2, WidthOf(value, context)};
}

// In terms of the farthest value that it is cut from.
AxisPiece PieceOf(Value* value, MatchContext& context) {
  AxisPiece piece{value, 0, 1, WidthOf(value, context)};
  for (int step = 0; step < kMaxRotarySteps; ++step) {
    auto cut = CutOf(piece.base, context);
    if (!cut) cut = MemberOf(piece.base, context);
    if (!cut) break;
    piece = {cut->base, cut->start + piece.start * cut->step, piece.step * cut->step, piece.size};
  }
  return piece;
}

bool HoldsTwice(const Tensor& table, bool interleaved, MatchContext& context) {
  const int64_t half = table.dims().back() / 2;
  const int64_t run = interleaved ? 1 : half;
  const Tensor rows = table.Reshaped({table.element_count() / (2 * run), 2 * run});
  return SameContents(Sliced(rows, 1, 0, run), Sliced(rows, 1, run, 2 * run), context.resources)
      .value_or(false);
}

// Whether the node gives the last axis of its input twice in a row.
bool RepeatsLastAxis(const Node* node, MatchContext& context) {
  if (!node || WidthOf(node->output(), context) != 2 * WidthOf(node->input(0), context))
    return false;
  return node->IsAnyOf({"Expand", "Tile"}) ||
         (node->Is("Concat") && node->input_count() == 2 && node->input(0) == node->input(1));
}

// The operand from which each row of the node's result is computed, element by element.
const Value* SourceOfRows(const Node& node, MatchContext& context) {
  if (const auto scaling = ScalingOf(&node)) return scaling->operand;
  if (WidthOf(node.input(0), context) != WidthOf(node.output(), context)) return nullptr;
  const int last = context.facts(node.input(0)).rank() - 1;
  bool keeps_rows = IsReshaping(node) || node.IsAnyOf({"Cast", "Cos", "Expand", "Sin", "Tile"});
  if (node.Is("Gather")) keeps_rows = !ActsOnLastAxis(node, context);
  if (node.Is("Transpose"))
    keeps_rows = PermutationOf(node, context.shapes).value_or(Dims{-1}).back() == last;
  if (const auto slices = node.Is("Slice") ? SlicedAxes(node, context.shapes) : std::nullopt)
    keeps_rows = std::ranges::all_of(
        *slices, [&](const auto& it) { return it.axis != last || it.step == 1; });
  return keeps_rows ? node.input(0) : nullptr;
}

// Whether a table, of even width, has the same entry for both members of each pair.
bool IsDoubled(const Value* table, bool interleaved, MatchContext& context) {
  for (int step = 0; table && step < kMaxRotarySteps; ++step) {
    if (table->constant()) return HoldsTwice(*table->constant(), interleaved, context);
    const Node* node = table->producer();
    if (!node) return false;
    if (!interleaved && RepeatsLastAxis(node, context)) return true;
    if (interleaved && IsReshaping(*node) && WidthOf(node->input(0), context) == 2 &&
        RepeatsLastAxis(node->input(0)->producer(), context)) {
      return true;
    }
    if (node->Is("Gather") && ActsOnLastAxis(*node, context) &&
        context.facts(node->input(1)).rank() == 1) {
      table = node->input(1);
    } else {
      table = SourceOfRows(*node, context);
    }
  }
  return false;
}

class RotaryMatcher {
 public:
  RotaryMatcher(const Node& concat, FusionContext& context, Rotary& rotary)
      : concat_(concat), context_(context), rotary_(rotary) {}

  Refusal Match() {
    if (concat_.input_count() < 2 || !ActsOnLastAxis(concat_, context_))
      return Declined{"it does not join parts of the last axis"};
    Value* first = concat_.input(0);
    Value* second = concat_.input(1);
    Extend(concat_);
    if (WidthOf(first, context_) == 1 && concat_.input_count() == 2) {
      const Node* flatten = rotary_.result->sole_user();
      first = WithoutUnitAxis(first);
      second = WithoutUnitAxis(second);
      if (!first || !second || !flatten || !IsReshaping(*flatten) ||
          !IsCutInto(2, concat_.output(), flatten->output(), context_)) {
        return Declined{"it does not interleave two values"};
      }
      rotary_.interleaved = true;
      Extend(*flatten);
    }
    rotary_.doubled = Producer(first, "Neg") != nullptr;
    if (auto refusal = rotary_.doubled ? TakeDoubled(first, second) : TakePaired(first, second))
      return refusal;
    if (concat_.input_count() > 2 && (rotary_.doubled || !TakeRest(concat_, 2)))
      return Declined{"it joins more than the rotated pairs"};
    if (const Node* join = SoleUser(rotary_.result, "Concat");
        join && join->input(0) == rotary_.result && ActsOnLastAxis(*join, context_) &&
        TakeRest(*join, 1)) {
      Extend(*join);
    }
    PreferExistingInput();
    return CheckEnclosed(nodes_, rotary_.input.base, rotary_.result, context_);
  }

 private:
  void Extend(const Node& node) {
    nodes_.push_back(&node);
    rotary_.result = node.output();
  }

  Value* WithoutUnitAxis(const Value* value) {
    const Node* node = value->producer();
    if (!node || !IsReshaping(*node) || !IsCutInto(1, value, node->input(0), context_))
      return nullptr;
    nodes_.push_back(node);
    return node->input(0);
  }

  // Where heads are packed, one of the values that the pairs were cut from is just the input.
  void PreferExistingInput() {
    for (auto cut = CutOf(member_, context_); cut; cut = CutOf(cut->base, context_)) {
      if (PieceOf(cut->base, context_) != rotary_.input) continue;
      rotary_.input = {cut->base, 0, 1, rotary_.input.size};
      return;
    }
  }

  // Sets the input, if `a` and `b` are the members of its pairs.
  bool TakePairs(Value* a, Value* b) {
    member_ = a;
    const AxisPiece first = PieceOf(a, context_);
    AxisPiece second = first;
    second.start += rotary_.interleaved ? 1 : first.size;
    rotary_.rotated = 2 * first.size;
    rotary_.input = {first.base, first.start, 1, rotary_.rotated};
    return first.size > 0 && first.step == (rotary_.interleaved ? 2 : 1) &&
           PieceOf(b, context_) == second;
  }

  // The table by which `product` multiplies `piece`.
  Value* TableOf(const Value* product, const AxisPiece& piece) {
    const Node* node = Producer(product, "Mul");
    const auto pair = FindOperand(node, [&](Value* it) { return PieceOf(it, context_) == piece; });
    if (pair) nodes_.push_back(node);
    return pair.other;
  }

  Refusal TakeDoubled(Value* negated, Value* a) {
    nodes_.push_back(negated->producer());
    if (!TakePairs(a, negated->producer()->input(0)))
      return Declined{"its parts are not the members of pairs"};
    const Node* turned = SoleUser(rotary_.result, "Mul");
    const Node* sum = turned ? SoleUser(turned->output(), "Add") : nullptr;
    rotary_.cos = sum ? TableOf(OtherOperand(*sum, turned->output()), rotary_.input) : nullptr;
    if (!rotary_.cos) return Declined{"it is not multiplied and added to a multiple of the input"};
    rotary_.sin = OtherOperand(*turned, rotary_.result);
    Extend(*turned);
    Extend(*sum);
    for (const Value* table : {rotary_.cos, rotary_.sin}) {
      if (WidthOf(table, context_) != rotary_.rotated ||
          !IsDoubled(table, rotary_.interleaved, context_))
        return Declined{"a table is not known to treat both members of a pair alike",
                        table->producer()};
    }
    return std::nullopt;
  }

  // Sets the input and the tables from a cos - b sin.
  bool TakeDifference(const Node& difference) {
    const Node* left = Producer(difference.input(0), "Mul");
    const Node* right = Producer(difference.input(1), "Mul");
    for (int order = 0; left && right && order < 4; ++order) {
      if (!TakePairs(left->input(order / 2), right->input(order % 2))) continue;
      rotary_.cos = left->input(1 - order / 2);
      rotary_.sin = right->input(1 - order % 2);
      a_ = PieceOf(left->input(order / 2), context_);
      b_ = PieceOf(right->input(order % 2), context_);
      nodes_.insert(nodes_.end(), {left, right, &difference});
      return true;
    }
    return false;
  }

  Refusal TakePaired(const Value* first, const Value* second) {
    const Node* difference = Producer(first, "Sub");
    const Node* sum = Producer(second, "Add");
    if (!difference || !sum || !TakeDifference(*difference))
      return Declined{"its parts are not the members of rotated pairs"};
    nodes_.push_back(sum);
    const auto turns = [&](int cos_side) {
      return TableOf(sum->input(cos_side), b_) == rotary_.cos &&
             TableOf(sum->input(1 - cos_side), a_) == rotary_.sin;
    };
    if ((!turns(0) && !turns(1)) || WidthOf(rotary_.cos, context_) != a_.size ||
        WidthOf(rotary_.sin, context_) != a_.size) {
      return Declined{"the members of a pair are not turned by the same angle", sum};
    }
    return std::nullopt;
  }

  // The last input of `join`, if it holds the elements that follow the rotated ones.
  bool TakeRest(const Node& join, int index) {
    if (join.input_count() != index + 1) return false;
    const AxisPiece rest = PieceOf(join.input(index), context_);
    AxisPiece& input = rotary_.input;
    if (rest.size == 0 || rest != AxisPiece{input.base, input.start + input.size, 1, rest.size})
      return false;
    input.size += rest.size;
    return true;
  }

  const Node& concat_;
  FusionContext& context_;
  Rotary& rotary_;
  const Value* member_ = nullptr;
  AxisPiece a_;
  AxisPiece b_;
  std::vector<const Node*> nodes_;
};

}  // namespace

Refusal MatchRotary(const Node& concat, FusionContext& context, Rotary& rotary) {
  return RotaryMatcher(concat, context, rotary).Match();
}

}  // namespace onnxmill::internal
