// Half precision holds integers only up to 2048, or 256 as bfloat16, so positions, sizes and
// quantization scales need float32 even where they are in range.

#include <algorithm>
#include <cmath>

#include "passes/precision/hazards.h"
#include "toolkit/ir/walk.h"
#include "toolkit/rewrite/match.h"

namespace onnxmill::internal::precision {
namespace {

bool IsMatrix(const Tensor& tensor) {
  return std::ranges::count_if(tensor.dims(), [](int64_t size) { return size > 1; }) >= 2;
}

bool IsIntegerProduct(const Value* value) {
  return Producer(value, "MatMulInteger") || Producer(value, "ConvInteger");
}

Origin OriginOfCast(const Flow& flow, const Value* input) {
  constexpr double kLargestExactInBoth = 256;
  if (const auto number = NumberIn(input); number && std::abs(*number) <= kLargestExactInBoth)
    return Origin::kConstants;
  const DataType type = flow.ElementOf(input);
  if (IsInteger(type) && BitWidth(type) > 8 && !IsIntegerProduct(input)) return Origin::kCounts;
  return input->constant() && !IsMatrix(*input->constant()) ? Origin::kConstants : Origin::kData;
}

Origin OriginOfResults(const Flow& flow, const Step& step, const Origins& origins) {
  if (step.Is({"Range"})) return Origin::kCounts;
  if (step.sources.empty()) {
    if (step.Has(trait::kCasts)) return OriginOfCast(flow, step.node->input(0));
    const Tensor held = HeldTensor(*step.node);
    return held && !IsMatrix(held) ? Origin::kConstants : Origin::kData;
  }
  Origin origin = Origin::kConstants;
  for (const Value* source : step.sources) origin = std::max(origin, origins[source]);
  // A heavy operator may have operands of other types, as DequantizeLinear has.
  if (step.role == Role::kHeavy && !step.Is({"Einsum", "MatMul"})) return Origin::kData;
  if (origin == Origin::kConstants) {
    const bool is_counter = step.kind == Step::Kind::kBorder && step.results.size() > 1 &&
                            step.sources[0]->producer() != nullptr;
    return is_counter ? Origin::kCounts : origin;
  }
  if (step.role == Role::kBounds || step.role == Role::kNormalizes) return Origin::kData;
  return origin == Origin::kCounts && step.Is({"Log", "Sqrt"}) ? Origin::kSmallCounts : origin;
}

bool IsCounted(Origin origin) {
  return origin == Origin::kCounts || origin == Origin::kSmallCounts;
}

// Whether a small error in an operand can make a large one in the result.
bool IsSensitive(const Flow& flow, const Step& step) {
  if (step.Is({"Cast", "CastLike", "Pow"})) {
    const DataType type = flow.ElementOf(step.node->output());
    return !IsFloat(type) && type != DataType::kBool;
  }
  return step.Has(trait::kSensitive);
}

// The product of positions and frequencies is often spelled as a MatMul.
bool PassesOnErrors(const Step& step, const Origins& origins) {
  if (step.role == Role::kMoves || step.role == Role::kLight) return true;
  return step.Is({"Einsum", "MatMul"}) && std::ranges::any_of(step.sources, [&](const Value* it) {
           return origins[it] == Origin::kConstants;
         });
}

// Only weights come in blocks, as when rows are looked up in a quantized table.
bool DequantizesActivation(const Node* node) {
  return node && node->Is("DequantizeLinear") && !node->input(0)->constant() &&
         node->Int("block_size", 0) == 0;
}

bool IsQuantizedOperator(const Step& step) {
  return DequantizesActivation(step.node) || step.Has(trait::kQuantized);
}

// Runtimes turn DequantizeLinear, an operator and QuantizeLinear into one integer kernel.
bool ReadsQuantizedActivation(const Step& step) {
  return step.kind == Step::Kind::kNode && std::ranges::any_of(step.sources, [](const Value* it) {
           return DequantizesActivation(it->producer());
         });
}

// Keeps the Cast of an integer product and the multiplications by its scales, and marks the scales.
void KeepRescaling(Flow& flow, ValueTable<bool>& is_needed) {
  ValueTable<bool> is_unscaled(flow, false);
  for (Step& step : flow.steps()) {
    const bool starts = step.Is({"Cast"}) && IsIntegerProduct(step.node->input(0));
    if (!starts && std::ranges::none_of(step.sources, [&](auto* it) { return is_unscaled[it]; }))
      continue;
    if (step.kind == Step::Kind::kInterface) continue;
    step.Keep(Reason::kQuantized);
    for (const Value* source : step.sources) is_needed[source] = true;
    for (const Value* result : step.results) {
      const auto is_scale = [](const Value* it) {
        return it->constant() || Producer(it, "DynamicQuantizeLinear");
      };
      is_unscaled[result] =
          starts || step.role == Role::kMoves || FindOperand(SoleUser(result, "Mul"), is_scale);
    }
  }
}

}  // namespace

Origins FindOrigins(Flow& flow) {
  Origins origins(flow, Origin::kData);
  for (const Graph* graph : AllGraphs(flow.model().graph())) {
    for (const Value* value : DefinedValues(*graph)) {
      const Step* writer = flow.Writer(*value);
      const bool is_computed = writer && writer->kind != Step::Kind::kInterface;
      if (is_computed || (value->constant() && !IsMatrix(*value->constant())))
        origins[value] = Origin::kConstants;
    }
  }
  flow.Forward(origins, [&](const Step& step) {
    const Origin origin = OriginOfResults(flow, step, origins);
    for (const Value* result : step.results) origins[result] = std::max(origins[result], origin);
  });
  return origins;
}

void KeepQuantized(Flow& flow) {
  ValueTable<bool> is_needed(flow, false);
  KeepRescaling(flow, is_needed);
  flow.Backward(is_needed, [&](Step& step) {
    const bool passes_on =
        step.role == Role::kMoves || step.role == Role::kLight || step.Is({"DequantizeLinear"});
    const bool is_lookup = step.Is({"Gather"}) && step.node->input(0)->constant();
    const bool leads_there =
        passes_on && !is_lookup &&
        std::ranges::any_of(step.results, [&](auto* it) { return is_needed[it]; });
    if (leads_there || step.Is({"QuantizeLinear"}) || ReadsQuantizedActivation(step)) {
      step.Keep(Reason::kQuantized);
      for (const Value* source : step.sources) is_needed[source] = true;
    } else if (IsQuantizedOperator(step)) {
      step.Keep(Reason::kQuantized);
    }
  });
}

void KeepExact(Flow& flow, const Origins& origins) {
  ValueTable<bool> is_needed(flow, false);
  flow.Backward(is_needed, [&](Step& step) {
    if (step.kind == Step::Kind::kInterface) return;
    const bool passes_on = PassesOnErrors(step, origins);
    const auto must_be_exact = [&](const Value* result) {
      return IsCounted(origins[result]) || (passes_on && is_needed[result]);
    };
    if (IsSensitive(flow, step) || std::ranges::any_of(step.results, must_be_exact)) {
      step.Keep(Reason::kExact);
      for (const Value* source : step.sources) is_needed[source] = true;
    }
    for (const Use& use : step.reads) {
      const bool is_count = origins[use.node->input(use.index)] == Origin::kCounts;
      if (is_count && !IsAttentionMask(use)) step.Keep(Reason::kCounts);
    }
    for (int i = 0; step.kind == Step::Kind::kNode && i < step.node->input_count(); ++i) {
      if (step.node->input(i) && IsParameter({step.node, i})) is_needed[step.node->input(i)] = true;
    }
  });
}

}  // namespace onnxmill::internal::precision
