#include "check/verification/load_check.h"

#include "io/endings.h"

namespace onnxmill::internal {

absl::Status CheckLoadsAsDeployed(const Model& model, const std::string& path,
                                  OnnxRuntime& runtime) {
  absl::Status status = path.empty() || IsTextPath(path)
                            ? runtime.Open(model, OnnxRuntime::Mode::kDeployed).status()
                            : runtime.OpenAsDeployed(path, model).status();
  return absl::IsUnavailable(status) ? absl::ResourceExhaustedError(status.message()) : status;
}

}  // namespace onnxmill::internal
