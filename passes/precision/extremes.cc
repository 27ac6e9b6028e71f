// Estimates the magnitude of each value from the constants that went into it, taking data to be
// about 1. So a mask at the lowest float stays in float32 up to and including its Softmax, where
// it absorbs the scores of a fully masked row just as it did before.

#include <algorithm>
#include <cmath>
#include <mutex>

#include "passes/precision/hazards.h"
#include "passes/precision/safe_range.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/contents.h"
#include "toolkit/tensor/recipe.h"
#include "toolkit/tensor/tiles.h"
#include "toolkit/tensor/value_recipes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal::precision {
namespace {

constexpr double kHighestFloat = 3.4e38;
// Stays extreme when divided by any float.
constexpr double kUnbounded = kHighestFloat * kHighestFloat;

// The tensor under transposes and casts, which has much the same range and is quicker to read.
Tensor Underlying(const Tensor& tensor) {
  const Recipe* recipe = tensor.recipe();
  if (!recipe || recipe->type() != tensor.type()) return tensor;
  return recipe->effect() == Recipe::Effect::kPermutes ? Underlying(recipe->operand(0)) : tensor;
}

// A bias of next to nothing may as well be nothing.
bool IsBias(const Use& use) {
  const Tensor* constant = use.node->input(use.index)->constant();
  if (!constant || constant->element_count() == 1) return false;
  return use.node->IsAnyOf({"Add", "Sub"}) ||
         Contains(OperatorOf(*use.node).inputs.bias, use.index);
}

// Fused attention can also give out its scores with the mask added.
bool IsMaskedScores(const Value& result) {
  const Node* node = result.producer();
  if (!node || !HasTrait(*node, trait::kAttention)) return false;
  const int64_t mode = node->Int("qk_matmul_output_mode", 0);
  const std::string_view name = OutputName(result);
  return name == "qk" || (name == "qk_matmul_output" && (mode == 1 || mode == 2));
}

// A large factor turns a mask of zeros and ones into scores, so what it multiplies is small.
bool KeepsMagnitude(const Step& step) {
  constexpr double kLargeFactor = 100;
  return step.Is({"Div", "Mul", "Neg"}) && std::ranges::none_of(step.sources, [](const Value* it) {
           return std::abs(NumberIn(it).value_or(0)) >= kLargeFactor;
         });
}

// The least magnitude, other than 0, of the elements. Infinite if there is none.
absl::StatusOr<double> SmallestOf(const Tensor& tensor, Resources& resources) {
  std::mutex mutex;
  float smallest = INFINITY;
  MILL_RETURN_IF_ERROR(ForEachTile(
      Converted(tensor, DataType::kFloat), resources, [&](const Box& box, const std::byte* bytes) {
        float least = INFINITY;
        for (const float element :
             std::span(reinterpret_cast<const float*>(bytes), box.element_count())) {
          if (element != 0) least = std::min(least, std::abs(element));
        }
        const std::lock_guard lock(mutex);
        smallest = std::min(smallest, least);
        return absl::OkStatus();
      }));
  return smallest;
}

// The inputs of the model that reach a Softmax by addition, or the mask of a fused attention.
// Callers fill those with the lowest float.
std::vector<const Value*> FindMaskInputs(Flow& flow) {
  enum class Leads { kElsewhere, kToSoftmax, kToScores };
  ValueTable<Leads> leads(flow, Leads::kElsewhere);
  flow.Backward(leads, [&](const Step& step) {
    Leads state = step.Is({"LogSoftmax", "Softmax"}) ? Leads::kToSoftmax : Leads::kElsewhere;
    for (const Value* result : step.results) {
      if (step.role == Role::kMoves || KeepsMagnitude(step)) state = std::max(state, leads[result]);
      if (step.Is({"Add", "Sub", "Sum"}) && leads[result] != Leads::kElsewhere)
        state = Leads::kToScores;
    }
    for (const Value* source : step.sources) leads[source] = std::max(leads[source], state);
    for (const Use& use : step.reads) {
      if (IsAttentionMask(use)) leads[use.node->input(use.index)] = Leads::kToScores;
    }
  });
  std::vector<const Value*> masks;
  for (const Value* input : flow.model().graph().inputs()) {
    if (leads[input] == Leads::kToScores) masks.push_back(input);
  }
  return masks;
}

class Extremes {
 public:
  Extremes(Flow& flow, Resources& resources)
      : flow_(flow),
        resources_(resources),
        safe_(flow.to()),
        sizes_(flow, kUnset),
        smallest_(flow, kUnset),
        rises_(flow, 0) {}

  absl::Status Run() {
    for (const Value* mask : FindMaskInputs(flow_)) sizes_[mask] = kHighestFloat;
    for (const Step& step : flow_.steps()) {
      MILL_RETURN_IF_ERROR(MeasureConstants(step));
      MILL_RETURN_IF_ERROR(MeasureDivisor(step));
    }
    flow_.Forward(sizes_, [&](Step& step) { Advance(step); });
    return absl::OkStatus();
  }

 private:
  static constexpr double kUnset = -1;

  double Size(const Value* value) const { return value && sizes_[value] >= 0 ? sizes_[value] : 1; }
  // Estimates would drift from layer to layer if ordinary ones were not taken as 1.
  double ExtremeOrOne(double size) const { return safe_.IsExtreme(size) ? size : 1; }

  absl::StatusOr<double> Measure(const Tensor& tensor) {
    // Reading the scales of quantized blocks, for one, would run the search for them.
    const Tensor& source = Underlying(tensor);
    if (source.recipe() && source.recipe()->description().has_checked_range) return 1;
    MILL_ASSIGN_OR_RETURN(const kernels::Range range, ValueRange(source, resources_));
    return tensor.element_count() == 1 ? range.magnitude() : ExtremeOrOne(range.magnitude());
  }

  absl::Status MeasureConstants(const Step& step) {
    if (step.kept == Reason::kQuantized || step.kept == Reason::kUnknown) return absl::OkStatus();
    if (const Tensor held = step.results.empty() ? Tensor() : HeldTensor(*step.node)) {
      MILL_ASSIGN_OR_RETURN(sizes_[step.results[0]], Measure(held));
    }
    std::vector<Value*> operands = step.sources;
    // A Cast may bring in a constant of another float type.
    if (step.Has(trait::kCasts) && operands.empty() && !IsWeight(*step.node->input(0)))
      operands.push_back(step.node->input(0));
    for (const Value* operand : operands) {
      const StoredTensor* stored = operand->sparse_initializer()
                                       ? &operand->sparse_initializer()->values
                                       : operand->initializer();
      if (!stored || !IsFloat(stored->tensor.type()) || sizes_[operand] != kUnset) continue;
      MILL_ASSIGN_OR_RETURN(sizes_[operand], Measure(stored->tensor));
      if (safe_.IsExtreme(sizes_[operand])) flow_.extreme_constants.insert(operand);
    }
    return absl::OkStatus();
  }

  // A constant divides by its smallest element.
  absl::Status MeasureDivisor(const Step& step) {
    if (!step.Is({"Div", "Reciprocal"})) return absl::OkStatus();
    const Value* divisor = step.node->inputs().back();
    if (!divisor->constant() || !IsFloat(divisor->constant()->type()) ||
        smallest_[divisor] != kUnset)
      return absl::OkStatus();
    MILL_ASSIGN_OR_RETURN(smallest_[divisor], SmallestOf(*divisor->constant(), resources_));
    if (smallest_[divisor] < safe_.smallest) flow_.extreme_constants.insert(divisor);
    return absl::OkStatus();
  }

  double SizeAsDivisor(const Value* value) const {
    if (smallest_[value] > 0 && smallest_[value] < safe_.smallest) return smallest_[value];
    return Size(value) > 0 ? Size(value) : 1;
  }

  // A bound that lies on the far side of zero does not make the result any larger.
  double SizeOfClamped(const Step& step) const {
    const Node& node = *step.node;
    if (node.Is("Clip")) {
      const auto low = NumberIn(node.input(1));
      const auto high = NumberIn(node.input(2));
      return low && high ? std::min(Size(node.input(0)), std::max(-*low, *high))
                         : Size(node.input(0));
    }
    double size = 0;
    for (const Value* source : step.sources) {
      const double bound = NumberIn(source).value_or(0);
      if (node.Is("Max") ? bound >= 0 : bound <= 0) size = std::max(size, Size(source));
    }
    return size;
  }

  // The first two operands are multiplied, and any others added.
  double SizeOfProduct(const Step& step) const {
    double size = 1;
    for (size_t i = 0; i < step.reads.size(); ++i) {
      const Use& use = step.reads[i];
      if (IsAttentionMask(use)) continue;
      const double operand = ExtremeOrOne(Size(use.node->input(use.index)));
      size = i < 2 ? size * operand : std::max(size, operand);
    }
    return size;
  }

  double SizeOfResults(const Step& step) const {
    const Node& node = *step.node;
    if (step.role == Role::kBounds || step.Is({"Exp", "Log"})) return 1;
    // The fourth output of a skip norm is the sum of its inputs.
    if (step.role == Role::kNormalizes && !node.output(3))
      return std::max(1.0, Size(node.input(1)));
    if (step.role == Role::kHeavy) return SizeOfProduct(step);
    if (step.Has(trait::kCasts)) return Size(node.input(0));
    if (step.Is({"Mul"})) return Size(node.input(0)) * Size(node.input(1));
    if (step.Is({"Div"})) return Size(node.input(0)) / SizeAsDivisor(node.input(1));
    if (step.Is({"Reciprocal"})) return 1 / SizeAsDivisor(node.input(0));
    if (step.Is({"Sqrt"})) return std::sqrt(Size(node.input(0)));
    if (step.Is({"Pow"}))
      return std::pow(ExtremeOrOne(Size(node.input(0))), NumberIn(node.input(1)).value_or(1));
    if (step.Is({"Clip", "Max", "Min"})) return ExtremeOrOne(SizeOfClamped(step));
    double size = 0;
    for (const Value* source : step.sources) size = std::max(size, Size(source));
    return step.role == Role::kMoves ? size : ExtremeOrOne(size);
  }

  // A value that grows with every trip round a loop, as in h = h * 1.5, has no bound.
  void Raise(const Value* value, double size) {
    constexpr int kMostRises = 8;
    if (size > sizes_[value]) sizes_[value] = ++rises_[value] > kMostRises ? kUnbounded : size;
  }

  void Advance(Step& step) {
    for (const Use& use : step.reads) {
      const Value* operand = use.node->input(use.index);
      if (!safe_.Exceeds(Size(operand)) && (!safe_.IsExtreme(Size(operand)) || IsBias(use)))
        continue;
      KeepReader(flow_, step, use,
                 operand->constant() ? Reason::kConstantRange : Reason::kValueRange);
    }
    if (step.results.empty() || step.kept == Reason::kQuantized || step.kept == Reason::kUnknown)
      return;
    const double size = std::min(SizeOfResults(step), kUnbounded);
    for (const Value* result : step.results) {
      if (!step.Is({"Constant", "ConstantOfShape"}))
        Raise(result, IsMaskedScores(*result) ? kHighestFloat : size);
      if (safe_.IsExtreme(Size(result))) step.Keep(Reason::kValueRange);
    }
  }

  Flow& flow_;
  Resources& resources_;
  SafeRange safe_;
  ValueTable<double> sizes_;
  ValueTable<double> smallest_;  // Of the constants that divide.
  ValueTable<int> rises_;
};

}  // namespace

absl::Status KeepExtremes(Flow& flow, Resources& resources) {
  return Extremes(flow, resources).Run();
}

}  // namespace onnxmill::internal::precision
