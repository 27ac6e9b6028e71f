#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "check/comparison/numbers.h"
#include "check/comparison/padding.h"
#include "check/samples/scenario.h"
#include "toolkit/kernels/hash.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

using Meaning = InputSpec::Meaning;
using Values = Scenario::Values;

constexpr int kSequenceItems = 2;
constexpr double kFaintScale = 0.02;
// Lower ids are special tokens in most vocabularies, and the last is in many.
constexpr int64_t kFirstToken = 3;

double LowestOf(DataType type) {
  constexpr double kLowestBfloat16 = -0x1.FEp127;
  return type == DataType::kFloat16 ? kLowestFloat16 : kLowestBfloat16;
}

class Filler {
 public:
  Filler(const InputSizes& sizes, const Scenario& scenario)
      : sizes_(sizes),
        scenario_(scenario),
        state_(kernels::Hash(&scenario.seed, sizeof scenario.seed)) {}

  Tensor Fill(const InputSpec& spec, const Dims& dims) {
    const int64_t count = ElementCount(dims);
    if (spec.type == DataType::kString) {
      std::vector<std::string> words(count);
      for (std::string& word : words) word = absl::StrCat(Below(10));
      return Tensor::FromStrings(dims, std::move(words));
    }
    std::vector<double> values(count);
    for (int64_t i = 0; i < count; ++i) values[i] = Element(spec, dims, i);
    return MakeTensor(spec.type, dims, values);
  }

  // Keeps signs, so that a variance stays one.
  Tensor Perturb(const Tensor& tensor) {
    std::vector<double> values = ToDoubles(tensor).value_or(std::vector<double>());
    if (std::ssize(values) != tensor.element_count()) return tensor;
    for (double& value : values) value += (value == 0 ? 1 : value) * (0.1 + 0.2 * Uniform());
    return MakeTensor(tensor.type(), tensor.dims(), values);
  }

 private:
  double Uniform() {
    ++state_;
    return std::ldexp(static_cast<double>(kernels::Hash(&state_, sizeof state_) >> 11), -53);
  }
  double Below(int64_t limit) { return std::floor(Uniform() * static_cast<double>(limit)); }
  // Close enough to normal, without a function whose last bit depends on the C library.
  double Bell() {
    double sum = -3;
    for (int i = 0; i < 6; ++i) sum += Uniform();
    return sum * 1.4142;
  }

  // Padding grows by row, up to half of the last; the first of several rows has none.
  int64_t PadCount(int64_t row, int64_t rows, int64_t length) const {
    if (scenario_.padded == Scenario::Padded::kNo) return 0;
    return rows == 1 ? length / 2 : length / 2 * row / (rows - 1);
  }

  bool IsToken(int64_t column, int64_t padding, int64_t width) const {
    if (scenario_.padded == Scenario::Padded::kLeft) return column >= padding;
    if (scenario_.padded == Scenario::Padded::kAfterFirst) return column == 0 || column > padding;
    return column < width - padding;
  }

  // A padded mask with a row for each query is causal too, and lets each query see itself.
  bool IsSeen(const Dims& dims, int64_t index, bool is_token) const {
    const int64_t queries = dims.size() > 2 ? dims.end()[-2] : 1;
    if (queries == 1 || queries > dims.back() || scenario_.padded == Scenario::Padded::kNo)
      return is_token;
    const int64_t own = dims.back() - queries + index / dims.back() % queries;
    const int64_t column = index % dims.back();
    return column == own || (is_token && column < own);
  }

  double Element(const InputSpec& spec, const Dims& dims, int64_t index) {
    const int64_t rows =
        dims.size() > 1 || spec.meaning == Meaning::kLengths ? (dims.empty() ? 1 : dims[0]) : 1;
    const int64_t row = index / (ElementCount(dims) / rows);
    const int64_t width = dims.empty() ? 1 : dims.back();
    const int64_t column = index % width;
    const bool pads_left = scenario_.padded == Scenario::Padded::kLeft;
    switch (spec.meaning) {
      case Meaning::kMask: {
        const bool is_token = IsToken(column, PadCount(row, rows, width), width);
        if (!spec.is_additive) return is_token != MarksPadding(spec.name);
        return IsSeen(dims, index, is_token) ? 0 : LowestOf(spec.type);
      }
      case Meaning::kPositions: {
        const bool skips = pads_left && dims.size() > 1;
        const int64_t skipped = skips ? PadCount(row, rows, sizes_.past + width) : 0;
        return static_cast<double>(std::max<int64_t>(sizes_.past + column - skipped, 0));
      }
      case Meaning::kLengths:
        return static_cast<double>(Length(spec.name, row, rows));
      case Meaning::kUseCache:
        return sizes_.past > 0;
      case Meaning::kIndex:
        return Index(spec.table_size, column);
      case Meaning::kPlain:
        return Plain(spec, ElementCount(dims));
    }
    return 0;
  }

  int64_t Length(const std::string& name, int64_t row, int64_t rows) const {
    const int64_t total = sizes_.past + sizes_.length;
    if (scenario_.values == Values::kOnes) return 1;
    if (absl::StrContains(name, "seqlens_k")) return total - 1;
    if (absl::StrContainsIgnoreCase(name, "total")) return total;
    if (absl::StrContainsIgnoreCase(name, "past")) return sizes_.past;
    return sizes_.length - (rows > 1 ? PadCount(row, rows, sizes_.length) : 0);
  }

  // A row never starts with a special token: were it padding, a causal model's first query would
  // see no key.
  double Index(int64_t table_size, int64_t column) {
    if (scenario_.values == Values::kOnes) return 0;
    const int64_t first = table_size > 4 * kFirstToken ? kFirstToken : 0;
    const double usual = static_cast<double>(first) + Below(table_size - first);
    if (!scenario_.has_special_tokens || first == 0 || column == 0 || column > first + 1)
      return usual;
    return static_cast<double>(column <= first ? column - 1 : table_size - 1);
  }

  double Plain(const InputSpec& spec, int64_t count) {
    const DataType type = spec.type;
    if (scenario_.values == Values::kOnes) return 1;
    const bool is_tame = scenario_.values == Values::kTame;
    if (IsFloat(type)) {
      // A speed or a temperature. At a speed near 0, a speech synthesizer talks for minutes.
      if (spec.is_divisor && count == 1 && !is_tame) return 1.1 + 0.8 * Uniform();
      if (is_tame) return 0.05 + 0.9 * Uniform();
      return Bell() * (scenario_.values == Values::kFaint ? kFaintScale : 1);
    }
    // A switch takes turns, so that both branches of an If are run.
    if (type == DataType::kBool)
      return count == 1 ? static_cast<double>(scenario_.seed % 2) : Below(2);
    if (is_tame) return Below(2);
    // Never zero, which may be a divisor.
    return 1 + Below(type == DataType::kUint8 ? 255 : type == DataType::kInt8 ? 127 : 4);
  }

  const InputSizes& sizes_;
  const Scenario& scenario_;
  uint64_t state_;
};

}  // namespace

Sample GenerateSample(const std::vector<InputSpec>& specs, const InputSizes& sizes,
                      const Scenario& scenario) {
  Filler filler(sizes, scenario);
  Sample sample;
  bool is_padded = false;
  bool is_overridden = false;
  for (size_t i = 0; i < specs.size(); ++i) {
    const InputSpec& spec = specs[i];
    if (spec.default_value) {
      if (!scenario.overrides_defaults) continue;
      sample.inputs.push_back({spec.name, filler.Perturb(spec.default_value)});
      is_overridden = true;
      continue;
    }
    for (int item = 0; item < (spec.is_sequence ? kSequenceItems : 1); ++item)
      sample.inputs.push_back({spec.name, filler.Fill(spec, sizes.dims[i])});
    is_padded |= spec.meaning == Meaning::kMask && scenario.padded != Scenario::Padded::kNo;
  }
  std::vector<std::string> parts = {sizes.label.empty() ? "the declared shapes" : sizes.label};
  constexpr const char* kPaddings[] = {"", "padded", "left-padded", "padded after the first token"};
  if (is_padded) parts.emplace_back(kPaddings[static_cast<int>(scenario.padded)]);
  if (is_overridden) parts.emplace_back("defaults overridden");
  sample.label = absl::StrJoin(parts, ", ");
  return sample;
}

}  // namespace onnxmill::internal
