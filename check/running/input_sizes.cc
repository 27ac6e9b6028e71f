#include "check/running/input_sizes.h"

namespace onnxmill::internal {

DimsByInput SizesOf(const std::vector<NamedTensor>& inputs) {
  DimsByInput sizes;
  for (const auto& [name, tensor] : inputs) sizes[name] = tensor.dims();
  return sizes;
}

void AssumeInputSizes(const Model& model, const DimsByInput& sizes, ShapeAnalysis& shapes) {
  for (const Value* input : model.graph().inputs()) {
    const auto found = sizes.find(input->name());
    if (found == sizes.end() || shapes.Of(input).rank() != std::ssize(found->second)) continue;
    for (int axis = 0; axis < std::ssize(found->second); ++axis)
      shapes.AssumeSize(*input, axis, found->second[axis]);
  }
}

}  // namespace onnxmill::internal
