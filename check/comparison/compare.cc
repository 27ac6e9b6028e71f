#include "check/comparison/compare.h"

#include <algorithm>
#include <cmath>

#include "check/comparison/numbers.h"
#include "check/comparison/parts.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

constexpr int64_t kElementsAtOnce = 1 << 16;
// Numbers this low, and minus infinity, all say "never": masks and suppressed logits hold whichever
// their type allows. Left in, they would also drown every other error in the norm.
constexpr double kNever = -1e30;
// A lesser "never" counts as one only where both models have the same.
constexpr double kLesserNever = -1e4;

class Tally {
 public:
  // Without dimensions, it looks at no parts.
  explicit Tally(const Dims& dims) : parts_(dims) {}

  void AddUndefined() { ++difference_.undefined; }

  void Add(int64_t element, double expected, double actual, bool is_padding) {
    difference_.nans += std::isnan(actual);
    difference_.infinities += std::isinf(actual);
    if ((expected <= kNever && actual <= kLowestFloat16 / 8) ||
        (expected <= kLesserNever && actual == expected)) {
      ++difference_.compared;
    } else if (!std::isfinite(expected)) {
      if (is_padding) return;
      difference_.expected_nans += std::isnan(expected);
      difference_.compared += std::isinf(expected);
      changed_ += std::isnan(expected) ? !std::isnan(actual) : expected != actual;
    } else if (!std::isfinite(actual)) {
      ++spoiled_;
    } else if (!is_padding) {
      AddFinite(expected, actual);
      parts_.Add(element, expected, actual);
    }
  }

  Difference Finish(DataType type) && {
    difference_.relative = static_cast<double>(std::sqrt(error_ / (expected_ > 0 ? expected_ : 1)));
    if (error_ > 0) {
      if (type == DataType::kBool || (IsInteger(type) && BitWidth(type) >= 32))
        difference_.relative = static_cast<double>(unequal_) / difference_.compared;
      difference_.part = parts_.Worst();
      const long double norms = std::sqrt(expected_) * std::sqrt(actual_);
      difference_.cosine = norms > 0 ? static_cast<double>(product_ / norms) : 0;
    }
    if (changed_ > 0) difference_.flaw = absl::StrCat(changed_, " NaN or infinite values changed");
    if (spoiled_ > 0) difference_.flaw = absl::StrCat(spoiled_, " values became NaN or infinite");
    return std::move(difference_);
  }

 private:
  // The squares of doubles need the wider range.
  void AddFinite(long double expected, long double actual) {
    ++difference_.compared;
    const long double error = std::abs(actual - expected);
    difference_.absolute = std::max(difference_.absolute, static_cast<double>(error));
    unequal_ += error > 0;
    error_ += error * error;
    expected_ += expected * expected;
    actual_ += actual * actual;
    product_ += expected * actual;
  }

  Difference difference_;
  PartTally parts_;
  long double error_ = 0, expected_ = 0, actual_ = 0, product_ = 0;
  int64_t unequal_ = 0;
  int64_t spoiled_ = 0;
  int64_t changed_ = 0;
};

// For strings, and for types that nothing computes in.
absl::StatusOr<Difference> CompareExactly(const Tensor& expected, const Tensor& actual) {
  bool same = expected.type() == actual.type();
  if (same && expected.strings()) {
    same = *expected.strings() == *actual.strings();
  } else if (same) {
    MILL_ASSIGN_OR_RETURN(const std::string expected_bytes, expected.ReadAll());
    MILL_ASSIGN_OR_RETURN(const std::string actual_bytes, actual.ReadAll());
    same = expected_bytes == actual_bytes;
  }
  return Difference{.compared = expected.element_count(), .flaw = same ? "" : "its values differ"};
}

// A run of the elements of that tensor of another run's output. Empty unless it has these
// dimensions.
absl::StatusOr<std::vector<double>> ReadTwin(const std::vector<Tensor>* output, size_t index,
                                             const Dims& dims, int64_t first, int64_t count) {
  if (!output || index >= output->size() || (*output)[index].dims() != dims)
    return std::vector<double>();
  return ReadNumbers((*output)[index], first, count);
}

absl::StatusOr<Difference> CompareTensors(const Tensor& expected, const Tensor& actual,
                                          size_t index, const Type& type, const Padding& padding,
                                          const CompareOptions& options) {
  if (expected.dims() != actual.dims())
    return Difference{.flaw = absl::StrCat(Describe(expected), " became ", Describe(actual))};
  if (!IsNumber(expected.type()) || !IsNumber(actual.type()))
    return CompareExactly(expected, actual);
  const PaddedPositions padded = padding.Locate(expected.dims(), type);
  const PaddedPositions all_padded =
      options.all_padding ? options.all_padding->Locate(expected.dims(), type) : PaddedPositions();
  const int64_t total = expected.element_count();
  Tally tally(options.by_parts && IsFloat(expected.type()) ? expected.dims() : Dims());
  for (int64_t first = 0; first < total; first += kElementsAtOnce) {
    if (options.resources) MILL_RETURN_IF_ERROR(options.resources->CheckCancelled());
    const int64_t count = std::min(kElementsAtOnce, total - first);
    MILL_ASSIGN_OR_RETURN(const std::vector<double> wanted, ReadNumbers(expected, first, count));
    MILL_ASSIGN_OR_RETURN(const std::vector<double> got, ReadNumbers(actual, first, count));
    MILL_ASSIGN_OR_RETURN(const auto poisoned,
                          ReadTwin(options.poisoned, index, expected.dims(), first, count));
    MILL_ASSIGN_OR_RETURN(const auto disturbed,
                          ReadTwin(options.disturbed, index, expected.dims(), first, count));
    for (int64_t i = 0; i < count; ++i) {
      const auto moves = [&](const std::vector<double>& twin) {
        return !twin.empty() && twin[i] != wanted[i] && !std::isnan(wanted[i]);
      };
      if (!moves(poisoned) && !(moves(disturbed) && all_padded.Contains(first + i))) {
        tally.Add(first + i, wanted[i], got[i], padded.Contains(first + i));
      } else {
        tally.AddUndefined();
      }
    }
  }
  return std::move(tally).Finish(expected.type());
}

}  // namespace

absl::StatusOr<Difference> Compare(const std::vector<Tensor>& expected,
                                   const std::vector<Tensor>& actual, const Type& type,
                                   const Padding& padding, const CompareOptions& options) {
  Difference all;
  if (expected.size() != actual.size()) {
    all.flaw = absl::StrCat("it holds ", actual.size(), " tensors, not ", expected.size());
    return all;
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    MILL_ASSIGN_OR_RETURN(const Difference one,
                          CompareTensors(expected[i], actual[i], i, type, padding, options));
    all.Absorb(one);
  }
  return all;
}

}  // namespace onnxmill::internal
