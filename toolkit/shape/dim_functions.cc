// Dim beyond sums and products: order, division and broadcasting.

#include <algorithm>
#include <cmath>
#include <limits>

#include "toolkit/shape/dim.h"
#include "toolkit/shape/polynomial.h"

namespace onnxmill::internal {
namespace {

using Kind = Atom::Kind;

// The factors of `a` without those of `b`, if it has them all.
std::optional<Term> DivideTerm(Term a, const Term& b) {
  if (a.coefficient == INT64_MIN || a.coefficient % b.coefficient != 0) return std::nullopt;
  a.coefficient /= b.coefficient;
  for (const auto& factor : b.factors) {
    const auto found =
        std::ranges::find(a.factors, factor->key, [](const auto& it) { return it->key; });
    if (found == a.factors.end()) return std::nullopt;
    a.factors.erase(found);
  }
  return a;
}

std::vector<Dim> SortedByKey(std::vector<Dim> dims) {
  std::ranges::sort(dims, {}, &Dim::key);
  dims.erase(std::unique(dims.begin(), dims.end()), dims.end());
  return dims;
}

// min(x, c) with c > 1 broadcasts with x only where it equals x.
bool IsClampOf(const Dim& clamped, const Dim& x) {
  const Atom* min = DimAlgebra::AsAtom(clamped, Kind::kMin);
  return min && ((min->operands[0] == x && min->operands[1].lowest() > 1) ||
                 (min->operands[1] == x && min->operands[0].lowest() > 1));
}

// (x / a + c) / b is (x + c a) / (a b). So a chain of strides has one form, however it is grouped.
std::optional<Dim> FlattenQuotient(const Dim& numerator, int64_t divisor) {
  const Term first = DimAlgebra::TermsOf(numerator).front();
  const int64_t offset = first.factors.empty() ? first.coefficient : 0;
  const Dim rest = numerator - offset;
  const Atom* inner = DimAlgebra::AsAtom(rest, Kind::kFloorDiv);
  const int64_t inner_divisor = inner ? inner->operands[1].constant().value_or(0) : 0;
  if (inner_divisor <= 0 || inner_divisor > INT32_MAX / divisor) return std::nullopt;
  return FloorDiv(inner->operands[0] + offset * inner_divisor, inner_divisor * divisor);
}

}  // namespace

std::vector<Dim> BroadcastMembers(const Dim& dim) {
  const Atom* atom = DimAlgebra::AsAtom(dim, Kind::kBroadcast);
  return atom ? atom->operands : std::vector{dim};
}

bool MeantAlike(const Dim& a, const Dim& b) {
  const std::string name = BroadcastMembers(a).front().name();
  const auto has_name = [&](const Dim& dim) {
    return std::ranges::all_of(BroadcastMembers(dim),
                               [&](const Dim& it) { return it.name() == name; });
  };
  return a == b || (!name.empty() && has_name(a) && has_name(b));
}

bool NeverEqual(const Dim& a, const Dim& b) {
  if (a.constant() && b.constant()) return a != b;
  const Dim difference = a - b;
  return difference.lowest() > 0 || difference.highest() < 0;
}

bool AlwaysAtMost(const Dim& a, const Dim& b) {
  if (a.constant() && b.constant()) return *a.constant() <= *b.constant();
  if ((b - a).lowest() >= 0) return true;
  const Atom* min = DimAlgebra::AsAtom(a, Kind::kMin);
  if (min && (AlwaysAtMost(min->operands[0], b) || AlwaysAtMost(min->operands[1], b))) return true;
  const Atom* max = DimAlgebra::AsAtom(b, Kind::kMax);
  if (max && (AlwaysAtMost(a, max->operands[0]) || AlwaysAtMost(a, max->operands[1]))) return true;
  const Atom* quotient = DimAlgebra::AsAtom(a, Kind::kFloorDiv);
  return quotient && quotient->operands[0].lowest() >= 0 && quotient->operands[1].lowest() >= 1 &&
         AlwaysAtMost(quotient->operands[0], b);
}

bool ZeroImpliesZero(const Dim& a, const Dim& b) {
  if (a.lowest() > 0 || a == b || b == 0) return true;
  // Sizes broadcast to 0 just where one of them is 0.
  if (const Atom* broadcast = DimAlgebra::AsAtom(b, Kind::kBroadcast)) {
    return std::ranges::all_of(BroadcastMembers(a), [&](const Dim& member) {
      return std::ranges::count(broadcast->operands, member) > 0;
    });
  }
  std::vector<Term> terms = DimAlgebra::TermsOf(a);
  if (terms.size() == 1) terms[0].coefficient = 1;
  return ExactQuotient(b, *DimAlgebra::FromTerms(std::move(terms))).has_value();
}

std::optional<Dim> ExactQuotient(const Dim& a, const Dim& b) {
  const std::vector<Term> divisor = DimAlgebra::TermsOf(b);
  if (divisor.empty()) return std::nullopt;
  // Multiples of the divisor's term of highest degree give the candidate's terms.
  const Term& lead =
      *std::ranges::max_element(divisor, {}, [](const Term& it) { return it.factors.size(); });
  std::vector<Term> quotient;
  for (const Term& term : DimAlgebra::TermsOf(a)) {
    if (auto part = DivideTerm(term, lead)) quotient.push_back(*std::move(part));
  }
  auto candidate = DimAlgebra::FromTerms(std::move(quotient));
  return candidate && *candidate * b == a ? candidate : std::nullopt;
}

Dim FloorDiv(const Dim& a, const Dim& b) {
  if (auto exact = ExactQuotient(a, b)) return *exact;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const int64_t divisor = b.constant().value_or(0);
  if (divisor <= 0) {
    const bool natural = a.lowest() >= 0 && b.lowest() >= 0;
    return DimAlgebra::Apply(Kind::kFloorDiv, {a, b}, natural ? 0 : -kInfinity,
                             natural ? a.highest() : kInfinity);
  }
  // Whole multiples of the divisor leave the fraction.
  std::vector<Term> whole;
  std::vector<Term> rest;
  for (const Term& term : DimAlgebra::TermsOf(a)) {
    const int64_t remainder = term.coefficient % divisor;
    if (remainder != 0 && !term.factors.empty()) {
      rest.push_back(term);
      continue;
    }
    whole.push_back({term.coefficient / divisor - (remainder < 0), term.factors});
    rest.push_back({remainder < 0 ? remainder + divisor : remainder});
  }
  const Dim numerator = *DimAlgebra::FromTerms(std::move(rest));
  Dim integer_part = *DimAlgebra::FromTerms(std::move(whole));
  if (numerator.constant()) return integer_part;
  if (const auto flat = FlattenQuotient(numerator, divisor)) return integer_part + *flat;
  return integer_part + DimAlgebra::Apply(Kind::kFloorDiv, {numerator, b},
                                          std::floor(numerator.lowest() / b.lowest()),
                                          std::floor(numerator.highest() / b.lowest()));
}

Dim Min(const Dim& a, const Dim& b) {
  if (AlwaysAtMost(a, b)) return a;
  if (AlwaysAtMost(b, a)) return b;
  return DimAlgebra::Apply(Kind::kMin, SortedByKey({a, b}), std::min(a.lowest(), b.lowest()),
                           std::min(a.highest(), b.highest()));
}

Dim Max(const Dim& a, const Dim& b) {
  if (AlwaysAtMost(a, b)) return b;
  if (AlwaysAtMost(b, a)) return a;
  return DimAlgebra::Apply(Kind::kMax, SortedByKey({a, b}), std::max(a.lowest(), b.lowest()),
                           std::max(a.highest(), b.highest()));
}

Dim Broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.constant()) return a;
  if (b.constant()) return b;
  if (NeverEqual(a, 1) || IsClampOf(b, a)) return a;
  if (NeverEqual(b, 1) || IsClampOf(a, b)) return b;
  std::vector<Dim> members = BroadcastMembers(a);
  for (Dim& member : BroadcastMembers(b)) members.push_back(std::move(member));
  return DimAlgebra::Apply(Kind::kBroadcast, SortedByKey(std::move(members)), 0,
                           std::max(a.highest(), b.highest()));
}

Shape Broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    result[result.size() - back] = Broadcast(a[a.size() - back], b[b.size() - back]);
  }
  return result;
}

}  // namespace onnxmill::internal
