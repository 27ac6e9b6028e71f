#include "check/verification/load_check.h"

#include "check/child.h"
#include "io/endings.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

absl::Status CheckLoadsAsDeployed(const Model& model, const std::string& path,
                                  OnnxRuntime& runtime) {
  // Reading a weight may call the user's code, which must not run in the child.
  std::optional<StagedModel> staged;
  if (path.empty() || IsTextPath(path)) {
    MILL_ASSIGN_OR_RETURN(staged, StageModel(model, runtime.temp_dir(), runtime.resources()));
  }
  const auto load = [&](ChildProcess::Send send) {
    Resources resources({.threads = 1});
    OnnxRuntime own(runtime.options(), runtime.temp_dir(), resources);
    const absl::Status status =
        staged ? own.Open(model, OnnxRuntime::Mode::kDeployed, *std::move(staged)).status()
               : own.OpenAsDeployed(path, model).status();
    send(absl::IsUnavailable(status) ? "resources" : "model");
    send(status.message());
  };
  MILL_ASSIGN_OR_RETURN(const auto child, ChildProcess::Start(load, {}));
  while (!child->has_ended()) {
    ChildProcess::Poll({child.get()});
    MILL_RETURN_IF_ERROR(runtime.resources().CheckCancelled());
  }
  if (child->ending() == ChildProcess::Ending::kOutOfMemory)
    return absl::ResourceExhaustedError("ONNX Runtime " + child->cause());
  const std::vector<std::string> messages = child->messages();
  if (messages.size() < 2) return ModelError("ONNX Runtime ", child->cause());
  if (messages[0] == "resources") return absl::ResourceExhaustedError(messages[1]);
  return messages[1].empty() ? absl::OkStatus() : ModelError(messages[1]);
}

}  // namespace onnxmill::internal
