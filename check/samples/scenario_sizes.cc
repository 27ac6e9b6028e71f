#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "check/samples/scenario.h"

namespace onnxmill::internal {
namespace {

using Role = InputAxis::Role;

// Over all inputs, where the sizes are ours to choose.
constexpr int64_t kMaxElements = 1 << 22;
constexpr int64_t kLongestUsual = 16;
constexpr int64_t kMaxSize = int64_t{1} << 31;

bool IsFormula(const std::string& name) { return name.find_first_of("+*") != std::string::npos; }

class Sizer {
 public:
  Sizer(const std::vector<InputSpec>& specs, const Scenario& scenario)
      : specs_(specs), scenario_(scenario) {}

  std::optional<InputSizes> Choose() && {
    FitTotal();
    sizes_.length = scenario_.length;
    for (const InputSpec& spec : specs_) {
      sizes_.dims.emplace_back(spec.axes ? spec.axes->size() : scenario_.unknown_rank,
                               scenario_.length);
      if (spec.axes || spec.default_value) continue;
      has_free_sizes_ = true;
      if (scenario_.unknown_rank > 1) sizes_.dims.back()[0] = scenario_.batch;
      label_.push_back(absl::StrCat(spec.name, "=[", absl::StrJoin(sizes_.dims.back(), ","), "]"));
    }
    // The second round depends on the first.
    ForEachAxis([&](const InputSpec& spec, const InputAxis& axis, int64_t& size) {
      if (!IsDerived(axis)) Record(spec, axis, size = Free(axis));
    });
    ForEachAxis([&](const InputSpec& spec, const InputAxis& axis, int64_t& size) {
      if (IsDerived(axis)) Record(spec, axis, size = Derived(axis));
    });
    sizes_.label = absl::StrJoin(label_, ", ");
    return IsTooLarge() ? std::nullopt : std::optional(std::move(sizes_));
  }

 private:
  template <typename Visit>
  void ForEachAxis(Visit visit) {
    for (size_t i = 0; i < specs_.size(); ++i) {
      for (size_t axis = 0; specs_[i].axes && axis < specs_[i].axes->size(); ++axis)
        visit(specs_[i], (*specs_[i].axes)[axis], sizes_.dims[i][axis]);
    }
  }

  // A fixed total is shared out between the past and the new tokens.
  void FitTotal() {
    std::map<Role, int64_t> fixed;
    for (const InputSpec& spec : specs_) {
      for (const InputAxis& axis : spec.axes.value_or(std::vector<InputAxis>())) {
        if (axis.size && (axis.role != Role::kLength || IsInteger(spec.type)))
          fixed.emplace(axis.role, *axis.size);
      }
    }
    if (!fixed.contains(Role::kTotal)) return;
    const int64_t total = fixed[Role::kTotal];
    if (fixed.contains(Role::kPast)) scenario_.length = total - fixed[Role::kPast];
    if (fixed.contains(Role::kLength)) scenario_.length = fixed[Role::kLength];
    scenario_.length = std::max<int64_t>(std::min(scenario_.length, total), 1);
    scenario_.past = std::max<int64_t>(total - scenario_.length, 0);
  }

  static bool IsDerived(const InputAxis& axis) {
    return !axis.size && (axis.role == Role::kTotal || IsFormula(axis.name));
  }

  std::optional<int64_t> Known(const std::string& name) const {
    const auto found = by_name_.find(name);
    if (found == by_name_.end() || scenario_.names == Scenario::Names::kIgnored) return {};
    return found->second;
  }

  int64_t Free(const InputAxis& axis) {
    if (axis.size) return *axis.size;
    if (const auto known = Known(axis.name)) return *known;
    const bool is_distinct = scenario_.names == Scenario::Names::kDistinct;
    const int64_t nth = is_distinct && !axis.name.empty() ? names_in_role_[axis.role]++ : 0;
    switch (axis.role) {
      case Role::kBatch:
        return scenario_.batch + nth;
      case Role::kPast:
        return scenario_.past;
      case Role::kSource:
        return scenario_.length + (is_distinct ? scenario_.past + 3 : 0);
      case Role::kSpatial:
        return scenario_.spatial + 32 * (nth % 2);
      default:
        return scenario_.length + 2 * nth;
    }
  }

  int64_t Derived(const InputAxis& axis) {
    // "past + 1" often stands on the mask of a model that takes any number of new tokens.
    if (axis.role == Role::kTotal) return Known(axis.name).value_or(sizes_.past + sizes_.length);
    if (const auto known = Known(axis.name)) return *known;
    int64_t sum = 0;
    for (const std::string_view term : absl::StrSplit(axis.name, '+')) {
      int64_t product = 1;
      for (const std::string_view factor : absl::StrSplit(term, '*')) {
        const std::string word(absl::StripAsciiWhitespace(factor));
        int64_t value = 0;
        if (!absl::SimpleAtoi(word, &value)) value = by_name_[word] = Free({axis.role, word});
        product = std::min(product * std::clamp<int64_t>(value, 0, kMaxSize), kMaxSize);
      }
      sum += product;
    }
    return sum;
  }

  void Record(const InputSpec& spec, const InputAxis& axis, int64_t size) {
    if (axis.role == Role::kPast && !std::exchange(has_past_, true)) sizes_.past = size;
    // Token ids know the length best.
    const int authority = spec.meaning == InputSpec::Meaning::kIndex ? 2 : 1;
    if (axis.role == Role::kLength && authority > length_authority_) {
      sizes_.length = size;
      length_authority_ = authority;
    }
    if (axis.name.empty() && axis.size) return;
    has_free_sizes_ |= !axis.size;
    constexpr const char* kRoles[] = {"batch", "length", "past", "total", "source", "side"};
    if (!axis.name.empty()) by_name_.emplace(axis.name, size);
    const std::string entry = absl::StrCat(
        axis.name.empty() ? kRoles[static_cast<int>(axis.role)] : axis.name, "=", size);
    if (std::ranges::count(label_, entry) == 0) label_.push_back(entry);
  }

  bool IsTooLarge() const {
    int64_t total = 0;
    for (const Dims& dims : sizes_.dims) {
      total += CheckedElementCount(dims).value_or(kMaxSize);
      if (total >= kMaxSize) return true;
    }
    // What the model itself fixes may be large, and a small batch of that is still tried.
    const bool is_inflated =
        scenario_.length > kLongestUsual || scenario_.spatial > 2 * Scenario().spatial;
    return has_free_sizes_ && is_inflated && total > kMaxElements;
  }

  const std::vector<InputSpec>& specs_;
  Scenario scenario_;
  InputSizes sizes_;
  std::map<std::string, int64_t> by_name_;
  std::map<Role, int64_t> names_in_role_;
  std::vector<std::string> label_;
  int length_authority_ = 0;
  bool has_past_ = false;
  bool has_free_sizes_ = false;
};

}  // namespace

std::optional<InputSizes> ChooseSizes(const std::vector<InputSpec>& specs,
                                      const Scenario& scenario) {
  return Sizer(specs, scenario).Choose();
}

}  // namespace onnxmill::internal
