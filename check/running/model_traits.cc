#include "check/running/model_traits.h"

#include <algorithm>

#include "targets/ort/accuracy_level.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

void NoteType(DataType type, ModelTraits& traits) {
  traits.has_float16 |= type == DataType::kFloat16;
  traits.has_bfloat16 |= type == DataType::kBfloat16;
  traits.has_4_bits |= BitWidth(type) == 4 || BitWidth(type) == 2;
}

bool IsMask(const Tensor& tensor) {
  const auto values = tensor.type() == DataType::kUint8 ? ToInts(tensor) : std::nullopt;
  return values && std::ranges::all_of(*values, [](int64_t value) { return value <= 1; });
}

void NoteWeight(const Tensor& tensor, ModelTraits& traits) {
  NoteType(tensor.type(), traits);
  if (traits.has_8_bits || BitWidth(tensor.type()) != 8 || tensor.rank() < 2) return;
  traits.has_8_bits = tensor.type() != DataType::kBool && !IsMask(tensor);
}

// Its type says how it is stored, and nothing of the model's arithmetic.
bool IsNarrowScale(const Value& value) {
  const auto reads_blocks = [](const Use& use) { return HasTrait(*use.node, trait::kBlockWeight); };
  return IsFloat(value.initializer()->tensor.type()) && !value.uses().empty() &&
         std::ranges::all_of(value.uses(), [&](const Use& use) {
           return use.node->Is("Cast") && use.node->output() &&
                  std::ranges::all_of(use.node->output()->uses(), reads_blocks);
         });
}

void NoteNode(const Node& node, ModelTraits& traits) {
  if (node.Is("Cast")) NoteType(static_cast<DataType>(node.Int("to", 0)), traits);
  if (const Tensor* value = node.TensorAttribute("value")) NoteWeight(*value, traits);
  if (HasTrait(node, trait::kBlockWeight))
    (node.Int("bits", 4) < 8 ? traits.has_4_bits : traits.has_8_bits) = true;
  if (HasTrait(node, trait::kQuantizesInput) || ort::UsesInt8Kernel(node))
    traits.quantizes_activations = true;
  if (traits.random_node.empty() && IsRandom(node)) traits.random_node = Describe(node);
}

}  // namespace

ModelTraits TraitsOf(const Model& model) {
  ModelTraits traits;
  for (const Value* input : model.graph().inputs()) {
    if (input->declaration()) NoteType(input->declaration()->type.innermost().element, traits);
  }
  for (const Graph* graph : AllGraphs(model)) {
    for (const Value* value : graph->initializers()) {
      if (value->initializer() && !IsNarrowScale(*value))
        NoteWeight(value->initializer()->tensor, traits);
    }
    for (const Node* node : graph->nodes()) NoteNode(*node, traits);
  }
  return traits;
}

DefaultTolerance ToleranceBetween(const ModelTraits& a, const ModelTraits& b) {
  if (a.has_4_bits != b.has_4_bits) return {"int4", 0.5, true};
  if (a.has_8_bits != b.has_8_bits || a.quantizes_activations != b.quantizes_activations)
    return {"int8", 0.25, true};
  if (a.quantizes_activations && !a.has_bfloat16 && !b.has_bfloat16) return {"int8", 0.1, true};
  return FloatToleranceBetween(a, b);
}

DefaultTolerance FloatToleranceBetween(const ModelTraits& a, const ModelTraits& b) {
  if (a.has_bfloat16 || b.has_bfloat16) return {"bf16", 0.1};
  if (a.has_float16 || b.has_float16) return {"fp16", 0.02};
  return {.precision = "fp32", .relative = 1e-4, .is_full_precision = true};
}

}  // namespace onnxmill::internal
