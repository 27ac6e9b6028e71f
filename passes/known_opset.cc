#include "passes/known_opset.h"

#include <utility>

#include "toolkit/base/status.h"
#include "toolkit/proto/schema.h"

namespace onnxmill::internal {
namespace {

std::string Gap(const Model& model) {
  return absl::StrCat("its opset is ", model.opset(), ", and this onnxmill knows those up to ",
                      NewestOpset());
}

}  // namespace

std::optional<std::string> NewerOpsetWarning(const Model& model) {
  if (model.opset() <= NewestOpset()) return std::nullopt;
  return absl::StrCat(Gap(model), ", so its nodes are not folded, merged or fused");
}

Pass RefusingNewerOpsets(Pass pass) {
  pass.run = [run = std::move(pass.run)](Model& model,
                                         PassContext& context) -> absl::StatusOr<int64_t> {
    if (model.opset() <= NewestOpset()) return run(model, context);
    return ModelError(Gap(model), ", so its precision can't be changed; export it at one of them, ",
                      "or upgrade onnxmill");
  };
  return pass;
}

}  // namespace onnxmill::internal
