// An input with a default may be overridden at run time, so no pass touches it. Freezing takes it
// off the list of inputs, which makes the default a constant.

#include "passes/edit/edits.h"
#include "passes/opset/ir_version.h"

namespace onnxmill::internal {

absl::StatusOr<int64_t> FreezeInputs(const EditOptions&, Model& model, PassContext&) {
  const bool raised = AllowPlainInitializers(model);
  std::vector<Value*> inputs = model.graph().inputs();
  const int64_t frozen = static_cast<int64_t>(std::erase_if(inputs, [](const Value* input) {
    return input->initializer() || input->sparse_initializer();
  }));
  model.graph().SetInputs(std::move(inputs));
  return frozen + (raised ? 1 : 0);
}

}  // namespace onnxmill::internal
