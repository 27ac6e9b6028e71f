// Removes a Cast to the type that its input has, and skips a Cast that keeps every value. One that
// rounds or truncates stays, even on a round trip: somebody meant it.

#include "passes/simplify/passes.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

int SignificandBits(DataType type) {
  if (!IsFloat(type)) return BitWidth(type) - IsSigned(type);
  if (BitWidth(type) == 16) return type == DataType::kFloat16 ? 11 : 8;
  return type == DataType::kFloat ? 24 : 53;
}

bool KeepsEveryValue(DataType from, DataType to) {
  if (!IsNumber(from) || !IsNumber(to)) return false;
  if (from == to || from == DataType::kBool) return true;
  if (IsFloat(from)) return IsFloat(to) && BitWidth(to) > BitWidth(from);
  if (to == DataType::kBool || (IsSigned(from) && IsInteger(to) && !IsSigned(to))) return false;
  return SignificandBits(to) >= SignificandBits(from);
}

Rewrite MatchCastLike(const Node& node, MatchContext& context) {
  const DataType type = context.facts(node.input(1)).type;
  if (type == DataType::kUndefined) return Decline("the type is not known");
  Operation cast{"Cast", node.attributes()};
  cast.attributes.emplace_back("to", type);
  return ReplaceWith(node, std::move(cast), {node.input(0)});
}

Rewrite MatchCast(const Node& node, MatchContext& context) {
  const DataType middle = context.facts(node.input(0)).type;
  const DataType to = CastTarget(node);
  if (middle == to) return ReplaceWith(node, node.input(0));
  const Node* inner = Producer(node.input(0), "Cast");
  if (!inner) return Decline("it follows no Cast");
  const DataType from = context.facts(inner->input(0)).type;
  if (!KeepsEveryValue(from, middle) || !IsNumber(to))
    return Decline("the first Cast may change a value", inner);
  // Integers wrap where floats are undefined.
  if (IsFloat(middle) && !IsFloat(from) && IsInteger(to) && !KeepsEveryValue(from, to))
    return Decline("the range may overflow");
  return from == to ? ReplaceWith(node, inner->input(0))
                    : ReplaceWith(node, node.operation(), {inner->input(0)});
}

}  // namespace

Pass MergeCastsPass() {
  return PatternPass("merge-casts", "Remove casts that change no value",
                     {{{"CastLike"}, MatchCastLike}, {{"Cast"}, MatchCast}});
}

}  // namespace onnxmill::internal
