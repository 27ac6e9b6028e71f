// Dim as a ring: sums and products in a canonical form.

#include "toolkit/shape/dim.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "toolkit/shape/polynomial.h"

namespace onnxmill::internal {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr size_t kMaxTerms = 16;
constexpr size_t kMaxFactors = 12;
constexpr int kMaxDepth = 5;

uint64_t AtomKey(const std::shared_ptr<const Atom>& atom) { return atom->key; }

bool FactorsBefore(const Term& a, const Term& b) {
  return std::ranges::lexicographical_compare(a.factors, b.factors, {}, AtomKey, AtomKey);
}

std::pair<double, double> ProductBounds(double a_low, double a_high, double b_low, double b_high) {
  const auto times = [](double a, double b) { return a == 0 || b == 0 ? 0 : a * b; };
  return std::minmax(
      {times(a_low, b_low), times(a_low, b_high), times(a_high, b_low), times(a_high, b_high)});
}

// Stands in for the result of `operation` where the polynomial can't be held.
Dim Opaque(char operation, const Dim& a, const Dim& b, std::pair<double, double> bounds) {
  const uint64_t key = CombineKeys(operation, CombineKeys(a.key(), b.key()));
  // Beyond int64 the model's own arithmetic may have wrapped around.
  if (a.constant() && b.constant()) return Dim::Integer(key);
  return DimAlgebra::FromAtom({.key = key, .lowest = bounds.first, .highest = bounds.second});
}

std::string AtomToString(const Atom& atom) {
  if (!atom.name.empty()) return atom.name;
  if (atom.kind == Atom::Kind::kSymbol) return absl::StrCat("?", absl::Hex(atom.key & 0xffff));
  constexpr const char* kNames[] = {"", "div", "min", "max", "broadcast"};
  return absl::StrCat(kNames[static_cast<int>(atom.kind)], ToString(atom.operands));
}

}  // namespace

uint64_t CombineKeys(uint64_t a, uint64_t b) {
  const auto mix = [](uint64_t x) {  // SplitMix64's finalizer.
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  };
  return mix(mix(a + 0x9e3779b97f4a7c15) + b);
}

std::vector<Term> DimAlgebra::TermsOf(const Dim& dim) {
  if (dim.terms_) return dim.terms_->terms;
  if (dim.constant_ == 0) return {};
  return {Term{dim.constant_}};
}

std::optional<Dim> DimAlgebra::FromTerms(std::vector<Term> terms) {
  std::ranges::sort(terms, FactorsBefore);
  auto result = std::make_shared<Dim::Terms>();
  std::vector<Term>& merged = result->terms;
  for (Term& term : terms) {
    if (term.factors.size() > kMaxFactors) return std::nullopt;
    if (merged.empty() || FactorsBefore(merged.back(), term)) {
      merged.push_back(std::move(term));
    } else if (int64_t& sum = merged.back().coefficient;
               __builtin_add_overflow(sum, term.coefficient, &sum)) {
      return std::nullopt;
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (merged.size() > kMaxTerms) return std::nullopt;
  if (merged.empty()) return Dim(0);
  if (merged.back().factors.empty()) return Dim(merged.back().coefficient);

  for (const Term& term : merged) {
    auto bounds = std::pair<double, double>(term.coefficient, term.coefficient);
    uint64_t key = term.coefficient;
    for (const auto& atom : term.factors) {
      bounds = ProductBounds(bounds.first, bounds.second, atom->lowest, atom->highest);
      key = CombineKeys(key, atom->key);
      result->depth = std::max(result->depth, atom->depth);
    }
    result->key = CombineKeys(result->key + 1, key);
    result->lowest += bounds.first;
    result->highest += bounds.second;
  }
  Dim dim;
  dim.terms_ = std::move(result);
  return dim;
}

Dim DimAlgebra::FromAtom(Atom atom) {
  return *FromTerms({Term{1, {std::make_shared<const Atom>(std::move(atom))}}});
}

Dim DimAlgebra::Apply(Atom::Kind kind, std::vector<Dim> operands, double lowest, double highest) {
  Atom atom{.kind = kind, .key = static_cast<uint64_t>(kind), .lowest = lowest, .highest = highest};
  for (const Dim& operand : operands) {
    atom.key = CombineKeys(atom.key, operand.key());
    atom.depth = std::max(atom.depth, operand.terms_ ? operand.terms_->depth + 1 : 1);
  }
  if (atom.depth > kMaxDepth || operands.size() > kMaxTerms) {
    return FromAtom({.key = atom.key, .lowest = lowest, .highest = highest});
  }
  atom.operands = std::move(operands);
  return FromAtom(std::move(atom));
}

const Atom* DimAlgebra::AsAtom(const Dim& dim, Atom::Kind kind) {
  if (!dim.terms_ || dim.terms_->terms.size() != 1) return nullptr;
  const Term& term = dim.terms_->terms[0];
  const bool alone = term.coefficient == 1 && term.factors.size() == 1;
  return alone && term.factors[0]->kind == kind ? term.factors[0].get() : nullptr;
}

Dim Dim::Size(uint64_t key, std::string name) {
  return DimAlgebra::FromAtom({.key = key, .highest = INT32_MAX, .name = std::move(name)});
}

Dim Dim::Integer(uint64_t key) {
  return DimAlgebra::FromAtom({.key = key, .lowest = -kInfinity, .highest = kInfinity});
}

Dim Dim::Boolean(uint64_t key) { return DimAlgebra::FromAtom({.key = key, .highest = 1}); }

std::string Dim::name() const {
  const Atom* symbol = DimAlgebra::AsAtom(*this, Atom::Kind::kSymbol);
  return symbol ? symbol->name : "";
}

double Dim::lowest() const { return terms_ ? terms_->lowest : static_cast<double>(constant_); }
double Dim::highest() const { return terms_ ? terms_->highest : static_cast<double>(constant_); }
uint64_t Dim::key() const { return terms_ ? terms_->key : CombineKeys(0, constant_); }

std::string Dim::ToString() const {
  if (!terms_) return absl::StrCat(constant_);
  std::vector<std::string> summands;
  for (const Term& term : terms_->terms) {
    std::vector<std::string> factors;
    if (term.coefficient != 1 || term.factors.empty())
      factors.push_back(absl::StrCat(term.coefficient));
    for (const auto& atom : term.factors) factors.push_back(AtomToString(*atom));
    summands.push_back(absl::StrJoin(factors, "*"));
  }
  return absl::StrJoin(summands, "+");
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.terms_ && b.terms_) return a.terms_->key == b.terms_->key;
  return !a.terms_ && !b.terms_ && a.constant_ == b.constant_;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a == 0) return b;
  if (b == 0) return a;
  int64_t sum = 0;
  if (!a.terms_ && !b.terms_ && !__builtin_add_overflow(a.constant_, b.constant_, &sum)) return sum;
  std::vector<Term> terms = DimAlgebra::TermsOf(a);
  for (Term& term : DimAlgebra::TermsOf(b)) terms.push_back(std::move(term));
  if (auto result = DimAlgebra::FromTerms(std::move(terms))) return *result;
  return Opaque('+', a, b, {a.lowest() + b.lowest(), a.highest() + b.highest()});
}

Dim operator-(const Dim& a, const Dim& b) { return a == b ? Dim(0) : a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a == 1) return b;
  if (b == 1) return a;
  int64_t product = 0;
  if (!a.terms_ && !b.terms_ && !__builtin_mul_overflow(a.constant_, b.constant_, &product))
    return product;
  std::vector<Term> terms;
  bool overflow = false;
  const std::vector<Term> right = DimAlgebra::TermsOf(b);
  for (const Term& x : DimAlgebra::TermsOf(a)) {
    for (const Term& y : right) {
      Term& term = terms.emplace_back();
      overflow |= __builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient);
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), {}, AtomKey,
                         AtomKey);
    }
  }
  if (auto result = DimAlgebra::FromTerms(std::move(terms)); result && !overflow) return *result;
  return Opaque('*', a, b, ProductBounds(a.lowest(), a.highest(), b.lowest(), b.highest()));
}

Dim Product(const Shape& shape, size_t begin, size_t end) {
  Dim product = 1;
  for (size_t i = begin; i < std::min(end, shape.size()); ++i) product = product * shape[i];
  return product;
}

Shape ToShape(const Dims& dims) { return {dims.begin(), dims.end()}; }

std::optional<Dims> ToDims(const Shape& shape) {
  Dims dims;
  for (const Dim& dim : shape) {
    if (!dim.constant()) return std::nullopt;
    dims.push_back(*dim.constant());
  }
  return dims;
}

std::string ToString(const Shape& shape) {
  const auto append = [](std::string* out, const Dim& dim) { out->append(dim.ToString()); };
  return absl::StrCat("[", absl::StrJoin(shape, ",", append), "]");
}

}  // namespace onnxmill::internal
