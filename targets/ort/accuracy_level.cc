#include "targets/ort/accuracy_level.h"

#include "toolkit/ir/builder.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ir/walk.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal::ort {
namespace {

constexpr char kAttribute[] = "accuracy_level";
constexpr int64_t kInt8Level = 4;
constexpr int kCodesInput = 1;
constexpr int kScalesInput = 2;

bool AllowsInt8Kernel(DataType scales) { return scales == DataType::kFloat; }

// The constant that a Cast makes float32 scales of, or null.
const Tensor* NarrowScales(const Node& product) {
  const Node* cast = Producer(product.input(kScalesInput), "Cast");
  const bool widens = cast && AllowsInt8Kernel(CastTarget(*cast));
  const Tensor* scales = widens ? ConstantOf(cast->input(0)) : nullptr;
  return scales && IsFloat(scales->type()) ? scales : nullptr;
}

// What a Reshape of constant codes gives, or no tensor.
Tensor ShieldedCodes(const Node& product) {
  const Node* reshape = Producer(product.input(kCodesInput), "Reshape");
  if (!reshape || !ConstantOf(reshape->input(0)) || !ConstantOf(reshape->input(1))) return {};
  const Tensor& codes = *reshape->input(0)->constant();
  const std::optional<Dims> dims = ToInts(*reshape->input(1)->constant());
  return dims && CheckedElementCount(*dims) == codes.element_count() ? codes.Reshaped(*dims)
                                                                     : Tensor();
}

absl::StatusOr<int64_t> ShieldScales(Model& model, PassContext&) {
  int64_t changes = 0;
  for (Node* node : AllNodes(model.graph())) {
    if (!UsesInt8Kernel(*node) || !NarrowScales(*node)) continue;
    Value* codes = node->input(kCodesInput);
    if (!ConstantOf(codes)) continue;
    GraphBuilder builder(node->graph(), node);
    Value* dims = builder.Ints(codes->constant()->dims());
    node->SetInput(kCodesInput, builder.AddNamed(codes->name(), {"Reshape"}, {codes, dims}));
    ++changes;
  }
  return changes;
}

}  // namespace

Pass ShieldScalesPass() {
  return {"shield-scales",
          "Keep ONNX Runtime from packing block-wise codes before it has their scales",
          ShieldScales};
}

bool HasShieldedOperands(const Node& node) {
  return UsesInt8Kernel(node) && NarrowScales(node) && ShieldedCodes(node);
}

int64_t FoldShieldedOperands(Model& model) {
  int64_t changes = 0;
  for (Node* node : AllNodes(model.graph())) {
    if (!HasShieldedOperands(*node)) continue;
    const std::pair<Value*, Tensor> folds[] = {
        {node->input(kCodesInput), ShieldedCodes(*node)},
        {node->input(kScalesInput), Converted(*NarrowScales(*node), DataType::kFloat)}};
    for (const auto& [value, tensor] : folds) {
      ReplaceValue(value, GraphBuilder(value->graph()).Constant(tensor, value->name()));
      EraseIfUnused(value);
    }
    ++changes;
  }
  return changes;
}

bool UsesInt8Kernel(const Node& node) {
  return node.Is("MatMulNBits", kMicrosoftDomain) && node.Int(kAttribute, 0) == kInt8Level;
}

void RequestInt8Kernel(Operation& product, DataType scales) {
  if (AllowsInt8Kernel(scales)) product.attributes.emplace_back(kAttribute, kInt8Level);
}

int64_t DropUnsafeInt8Kernels(Model& model) {
  int64_t changes = 0;
  for (Node* node : AllNodes(model.graph())) {
    if (!UsesInt8Kernel(*node) || HasShieldedOperands(*node)) continue;
    const Value* scales = node->input(kScalesInput);
    if (scales && scales->constant() && AllowsInt8Kernel(scales->constant()->type())) continue;
    node->RemoveAttribute(kAttribute);
    ++changes;
  }
  return changes;
}

}  // namespace onnxmill::internal::ort
