#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "toolkit/ir/model.h"

namespace onnxmill {

// The user's sample inputs, through which a pass can watch a model run.
class Calibration {
 public:
  using Observer =
      absl::FunctionRef<absl::Status(int64_t sample, size_t value_index, const Tensor&)>;

  virtual ~Calibration() = default;
  virtual int64_t sample_count() const = 0;
  // Runs `model` on one sample after another, and shows `observe` what each of `values` held. They
  // are tensors of the main graph. Nothing is kept from one sample to the next.
  virtual absl::Status Observe(const Model& model, const std::vector<const Value*>& values,
                               Observer observe) = 0;
};

}  // namespace onnxmill
