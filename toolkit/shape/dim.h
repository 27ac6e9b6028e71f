#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "toolkit/tensor/data_type.h"

namespace onnxmill::internal {

// An integer that may depend on the model's inputs: a polynomial over symbols and over a few
// functions of other Dims. It stands for a size, or for an element of a small integer tensor.
// Every operation takes bounded time; a result that would grow too large becomes a symbol.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor)

  // Symbols with the same key are the same. A size lies in [0, 2^31).
  static Dim Size(uint64_t key, std::string name = "");
  static Dim Integer(uint64_t key);
  static Dim Boolean(uint64_t key);

  std::optional<int64_t> constant() const {
    return terms_ ? std::nullopt : std::optional(constant_);
  }
  // The name that an input gives this dimension, or "".
  std::string name() const;
  // Bounds, which may be infinite.
  double lowest() const;
  double highest() const;
  // Equal for equal Dims, and the same in every run.
  uint64_t key() const;
  std::string ToString() const;

  // True means "always equal". False means only "not proven": see also NeverEqual.
  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);

 private:
  friend struct DimAlgebra;
  struct Terms;

  int64_t constant_;
  std::shared_ptr<const Terms> terms_;  // Null for a constant.
};

bool NeverEqual(const Dim& a, const Dim& b);
bool AlwaysAtMost(const Dim& a, const Dim& b);
// Whether `b` is zero whenever `a` is.
bool ZeroImpliesZero(const Dim& a, const Dim& b);

// The polynomial q with q * b == a, if we find one.
std::optional<Dim> ExactQuotient(const Dim& a, const Dim& b);
// Rounds down. Where `b` is zero, the result means nothing.
Dim FloorDiv(const Dim& a, const Dim& b);
Dim Min(const Dim& a, const Dim& b);
Dim Max(const Dim& a, const Dim& b);
// The size to which two sizes broadcast, given that they do.
Dim Broadcast(const Dim& a, const Dim& b);
// The sizes that were broadcast to give `dim`; else `dim` alone.
std::vector<Dim> BroadcastMembers(const Dim& dim);
// Whether they are equal, or are input dimensions of one name. That proves nothing, so it serves
// only where an operator fails if they differ.
bool MeantAlike(const Dim& a, const Dim& b);

using Shape = std::vector<Dim>;

Dim Product(const Shape& shape, size_t begin = 0, size_t end = SIZE_MAX);
Shape Broadcast(const Shape& a, const Shape& b);
Shape ToShape(const Dims& dims);
// If all are constant.
std::optional<Dims> ToDims(const Shape& shape);
std::string ToString(const Shape& shape);

// Mixes two keys into one.
uint64_t CombineKeys(uint64_t a, uint64_t b);

}  // namespace onnxmill::internal
