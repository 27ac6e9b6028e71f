#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/stage.h"
#include "runtime/options.h"
#include "toolkit/base/resources.h"
#include "toolkit/pass/runtime.h"

namespace onnxmill::internal {

// For each output of a model, the tensors that it holds: itself, a sequence's items, a map's keys
// and values, or none for an empty optional.
using Outputs = std::vector<std::vector<Tensor>>;

// Several threads may run it at once. An input that is a sequence is given as several tensors of
// that name.
class RuntimeSession : public Session {
 public:
  // Run, for outputs of any kind.
  virtual absl::StatusOr<Outputs> RunAny(const std::vector<NamedTensor>& inputs) = 0;
};

// ONNX Runtime on the CPU. The library is loaded on first use; a failure of that is an IoError.
class OnnxRuntime : public Runtime {
 public:
  enum class Mode {
    // No graph optimizations, weights left on disk, and one thread, so that what goes into a
    // model's bytes does not depend on the machine's cores.
    kRepeatable,
    // The same on all threads.
    kParallel,
    // At ONNX Runtime's default settings, which read all the weights into memory.
    kDeployed,
  };

  OnnxRuntime(RuntimeOptions options, std::string temp_dir, Resources& resources)
      : options_(std::move(options)), temp_dir_(std::move(temp_dir)), resources_(resources) {}

  absl::StatusOr<std::unique_ptr<Session>> Open(const Model& model) override;
  absl::StatusOr<std::unique_ptr<RuntimeSession>> Open(const Model& model, Mode mode);
  absl::StatusOr<std::unique_ptr<RuntimeSession>> Open(const Model& model, Mode mode,
                                                       StagedModel staged);
  // Has ONNX Runtime read an .onnx file by itself, as in kDeployed. `model` is what the file holds.
  absl::StatusOr<std::unique_ptr<RuntimeSession>> OpenAsDeployed(const std::string& path,
                                                                 const Model& model);

  // Such as "1.24.2". Fails if the library or the custom operators can't be loaded.
  absl::StatusOr<std::string> Version();

  Resources& resources() const { return resources_; }
  const RuntimeOptions& options() const { return options_; }
  const std::string& temp_dir() const { return temp_dir_; }

 private:
  RuntimeOptions options_;
  std::string temp_dir_;
  Resources& resources_;
};

// Whether a model failed to open for want of a kernel or an opset, not for a fault of its own.
bool LacksKernel(const absl::Status& status);

}  // namespace onnxmill::internal
