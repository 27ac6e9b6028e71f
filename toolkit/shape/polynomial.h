#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "toolkit/shape/dim.h"

// How a Dim is represented, for the sources that implement it.
namespace onnxmill::internal {

// A factor that is not a polynomial. Its 64-bit key is its identity.
struct Atom {
  enum class Kind { kSymbol, kFloorDiv, kMin, kMax, kBroadcast };

  Kind kind = Kind::kSymbol;
  uint64_t key = 0;
  double lowest = 0;
  double highest = 0;
  std::vector<Dim> operands;
  int depth = 0;
  std::string name;
};

struct Term {
  int64_t coefficient;
  std::vector<std::shared_ptr<const Atom>> factors;  // Sorted by key; none for the constant term.
};

struct Dim::Terms {
  std::vector<Term> terms;  // Sorted by their factors, which differ.
  uint64_t key = 0;
  double lowest = 0;
  double highest = 0;
  int depth = 0;
};

struct DimAlgebra {
  static std::vector<Term> TermsOf(const Dim& dim);
  // Nothing if a coefficient overflows or there are too many terms.
  static std::optional<Dim> FromTerms(std::vector<Term> terms);
  static Dim FromAtom(Atom atom);
  // A function of `operands`. Past a fixed depth it keeps its identity but forgets them.
  static Dim Apply(Atom::Kind kind, std::vector<Dim> operands, double lowest, double highest);
  // The atom, if `dim` is exactly one of that kind.
  static const Atom* AsAtom(const Dim& dim, Atom::Kind kind);
};

}  // namespace onnxmill::internal
