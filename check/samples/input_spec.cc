#include "check/samples/input_spec.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "check/comparison/numbers.h"
#include "check/comparison/padding.h"
#include "check/samples/input_uses.h"
#include "check/samples/sample.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

using Meaning = InputSpec::Meaning;
using Role = InputAxis::Role;

// Larger defaults are weights, which nobody overrides.
constexpr int64_t kMaxOverriddenElements = 1 << 12;

int RankOf(const InputSpec& spec) { return spec.axes ? static_cast<int>(spec.axes->size()) : -1; }
bool IsFromEncoder(const InputSpec& spec) { return Mentions(spec.name, {"encoder", "cross"}); }
bool IsCache(const InputSpec& spec) { return IsCacheName(spec.name) && RankOf(spec) >= 3; }
bool IsOwnCache(const InputSpec& spec) { return IsCache(spec) && !IsFromEncoder(spec); }

Meaning MeaningOf(const InputSpec& spec) {
  const int rank = RankOf(spec);
  if (spec.type == DataType::kBool && Mentions(spec.name, {"use_cache", "use_past"}))
    return Meaning::kUseCache;
  if (IsMaskName(spec.name) && spec.table_size == 0 && rank >= 2 && IsNumber(spec.type))
    return Meaning::kMask;
  if (!IsInteger(spec.type)) return spec.table_size > 0 ? Meaning::kIndex : Meaning::kPlain;
  if (Mentions(spec.name, {"position"}) && rank >= 1) return Meaning::kPositions;
  if (Mentions(spec.name, {"len"}) && spec.table_size == 0 && rank <= 2) return Meaning::kLengths;
  return spec.table_size > 0 ? Meaning::kIndex : Meaning::kPlain;
}

Role RoleOf(const InputSpec& spec, int axis, const InputDemands& demands) {
  const InputAxis& self = (*spec.axes)[axis];
  const int rank = RankOf(spec);
  if (Mentions(self.name, {"batch"})) return Role::kBatch;
  const bool may_be_batch = rank > 1 || spec.meaning == Meaning::kLengths;
  if (axis == 0 && may_be_batch && !Mentions(self.name, {"seq", "len", "time"}))
    return Role::kBatch;
  if (IsFromEncoder(spec) && !Mentions(spec.name, {"ids"})) return Role::kSource;
  if (IsCache(spec) && (!self.size || axis == rank - 2)) return Role::kPast;
  const bool is_picture = rank >= 4 && spec.meaning == Meaning::kPlain;
  return demands.is_convolved || is_picture ? Role::kSpatial : Role::kLength;
}

std::vector<InputAxis> AxesOf(const std::vector<DeclaredDim>& declared, const Facts& facts,
                              const Type* other) {
  std::vector<InputAxis> axes(declared.size());
  const bool is_alike = other && other->shape && other->shape->size() == axes.size();
  for (int i = 0; i < std::ssize(axes); ++i) {
    // The analysis knows which names are mere placeholders.
    axes[i].name = facts.shape ? facts.dim(i).name() : declared[i].name;
    if (declared[i].size >= 0) {
      axes[i].size = declared[i].size;
    } else if (is_alike && (*other->shape)[i].size >= 0) {
      axes[i].size = (*other->shape)[i].size;
    }
  }
  return axes;
}

absl::StatusOr<InputSpec> SpecOf(const Value& input, const Value* twin, ShapeAnalysis& shapes) {
  const Type declared = input.declared_type();
  const Type& type = declared.innermost();
  InputSpec spec{.name = input.name(),
                 .type = type.element,
                 .is_sequence = declared.kind == Type::Kind::kSequence};
  if ((declared.kind != Type::Kind::kTensor && !spec.is_sequence) ||
      (!IsNumber(spec.type) && spec.type != DataType::kString))
    return ModelError("no values can be made up for '", spec.name, "', a ", Describe(declared));
  if (type.shape) {
    const Type* other = twin && twin->declaration() ? &twin->declaration()->type : nullptr;
    spec.axes = AxesOf(*type.shape, shapes.Of(&input), other);
  }
  const InputDemands demands = TraceInput(input, shapes);
  spec.table_size = demands.table_size;
  spec.meaning = MeaningOf(spec);
  spec.is_additive = IsFloat(spec.type) && demands.is_added_to_scores;
  spec.is_divisor = demands.is_divisor;
  const int rank = RankOf(spec);
  for (int axis = 0; axis < rank; ++axis) (*spec.axes)[axis].role = RoleOf(spec, axis, demands);
  for (const auto& [signed_axis, size] : demands.sizes) {
    const int axis = signed_axis < 0 ? signed_axis + rank : signed_axis;
    if (axis >= 0 && axis < rank && !(*spec.axes)[axis].size) (*spec.axes)[axis].size = size;
  }
  return spec;
}

void FindMasks(std::vector<InputSpec>& specs) {
  const bool has_cache = std::ranges::any_of(specs, IsOwnCache);
  const bool has_tokens = std::ranges::any_of(specs, [](const InputSpec& spec) {
    return spec.meaning == Meaning::kIndex && RankOf(spec) == 2;
  });
  for (InputSpec& spec : specs) {
    // Beside token ids, a table of integers that indexes nothing is their mask, whatever its name.
    if (has_tokens && spec.meaning == Meaning::kPlain && RankOf(spec) == 2 &&
        (spec.type == DataType::kBool || BitWidth(spec.type) >= 32) && !IsFloat(spec.type))
      spec.meaning = Meaning::kMask;
    if (has_cache && spec.meaning == Meaning::kMask && !IsFromEncoder(spec))
      spec.axes->back().role = Role::kTotal;
  }
}

// A size that is fixed for one axis holds for all of its name.
absl::Status Pin(const std::map<std::string, int64_t>& pins, std::vector<InputSpec>& specs) {
  std::vector<InputAxis*> named;
  for (InputSpec& spec : specs) {
    for (int i = 0; i < RankOf(spec); ++i) {
      if (!(*spec.axes)[i].name.empty()) named.push_back(&(*spec.axes)[i]);
    }
  }
  std::map<std::string, int64_t> sizes = pins;
  std::set<std::string> names;
  for (const InputAxis* axis : named) {
    names.insert(axis->name);
    if (axis->size) sizes.emplace(axis->name, *axis->size);
  }
  for (const auto& [name, size] : pins) {
    if (names.contains(name)) continue;
    return UsageError("--dim: no input has a dimension '", name,
                      "'; the names are: ", names.empty() ? "none" : absl::StrJoin(names, ", "));
  }
  for (InputAxis* axis : named) {
    if (sizes.contains(axis->name)) axis->size = sizes[axis->name];
  }
  return absl::OkStatus();
}

bool IsWorthOverriding(const Value& input, const Value* twin) {
  if (!input.initializer() || !twin || input.graph().model().ir_version < kPlainInitializers)
    return false;
  const Tensor& tensor = input.initializer()->tensor;
  return IsFloat(tensor.type()) && tensor.element_count() <= kMaxOverriddenElements;
}

}  // namespace

absl::StatusOr<std::vector<InputSpec>> DescribeInputs(const Model& model, const Model& other,
                                                      const std::map<std::string, int64_t>& pins) {
  absl::flat_hash_map<std::string_view, const Value*> twins;
  for (const Value* input : other.graph().inputs()) twins[input->name()] = input;
  ShapeAnalysis shapes;
  std::vector<InputSpec> specs;
  for (const Value* input : RequiredInputs(model)) {
    MILL_ASSIGN_OR_RETURN(specs.emplace_back(), SpecOf(*input, twins[input->name()], shapes));
  }
  FindMasks(specs);
  MILL_RETURN_IF_ERROR(Pin(pins, specs));
  for (const Value* input : model.graph().inputs()) {
    if (IsWorthOverriding(*input, twins[input->name()]))
      specs.push_back({.name = input->name(), .default_value = input->initializer()->tensor});
  }
  return specs;
}

}  // namespace onnxmill::internal
