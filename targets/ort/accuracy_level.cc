#include "targets/ort/accuracy_level.h"

#include "toolkit/ir/walk.h"

namespace onnxmill::internal::ort {
namespace {

constexpr char kAttribute[] = "accuracy_level";
constexpr int64_t kInt8Level = 4;
constexpr int kScalesInput = 2;

bool AllowsInt8Kernel(DataType scales) { return scales == DataType::kFloat; }

}  // namespace

bool UsesInt8Kernel(const Node& node) {
  return node.Is("MatMulNBits", kMicrosoftDomain) && node.Int(kAttribute, 0) == kInt8Level;
}

void RequestInt8Kernel(Operation& product, DataType scales) {
  if (AllowsInt8Kernel(scales)) product.attributes.emplace_back(kAttribute, kInt8Level);
}

int64_t DropUnsafeInt8Kernels(Model& model) {
  int64_t changes = 0;
  for (Node* node : AllNodes(model.graph())) {
    if (!UsesInt8Kernel(*node)) continue;
    const Value* scales = node->input(kScalesInput);
    if (scales && scales->constant() && AllowsInt8Kernel(scales->constant()->type())) continue;
    node->RemoveAttribute(kAttribute);
    ++changes;
  }
  return changes;
}

}  // namespace onnxmill::internal::ort
