#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// What one model gave on the user's samples.
class RecordedOutputs {
 public:
  virtual ~RecordedOutputs() = default;
  // Runs `model`, which has the same outputs, on the same samples. Returns the largest relative L2
  // error of any output on any sample, leaving out padded positions; infinite if a shape differs or
  // a number stopped being finite.
  virtual absl::StatusOr<double> WorstError(const Model& model) = 0;
};

// The user's sample inputs, through which a pass can watch a model run.
class Calibration {
 public:
  using Observer =
      absl::FunctionRef<absl::Status(int64_t sample, size_t value_index, const Tensor&)>;

  virtual ~Calibration() = default;
  // Runs `model` on one sample after another, and shows `observe` what each of `values` held. They
  // are tensors of the main graph or of If branches. One that is empty, in a branch not taken or in
  // a loop is not shown. Calls come in order, on the caller's thread. Nothing is kept from one
  // sample to the next.
  virtual absl::Status Observe(const Model& model, const std::vector<const Value*>& values,
                               Observer observe) = 0;
  // Runs `model` on every sample and keeps its outputs, on disk if they are large. The result must
  // not outlive this.
  virtual absl::StatusOr<std::unique_ptr<RecordedOutputs>> Record(const Model& model) = 0;
};

}  // namespace onnxmill::internal
