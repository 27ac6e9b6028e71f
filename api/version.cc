#include "api/version.h"

#include "absl/strings/str_cat.h"
#include "onnx/common/version.h"
#include "runtime/onnx_runtime.h"

namespace onnxmill::internal {

std::string DescribeVersions() {
  Resources resources({.threads = 1});
  return absl::StrCat("onnxmill ", kVersion, " (onnx ", onnx::LAST_RELEASE_VERSION,
                      ", ONNX Runtime ",
                      OnnxRuntime({}, "", resources).Version().value_or("not found"), ")");
}

}  // namespace onnxmill::internal
