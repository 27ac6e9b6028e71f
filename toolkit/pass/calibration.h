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
  // A measure that small, independent errors add up in: the mean KL divergence of the logits, plus
  // the mean squared relative error of the other outputs, caches aside.
  virtual absl::StatusOr<double> Loss(const Model& model) = 0;
};

// Samples from `begin` up to `end`.
struct SampleRange {
  int64_t begin = 0;
  int64_t end = 0;
};

// Several samples on their way through a model, all at the same place, with what they need kept on
// disk. Each node runs once, however often the sweep stops.
class Sweep {
 public:
  virtual ~Sweep() = default;
  // Runs on until the value of this index is known, and no further than that needs. Gives what it
  // held for each sample, but nothing where Calibration::Observe would show nothing. Each index may
  // be taken once.
  virtual absl::StatusOr<std::vector<Tensor>> Take(size_t value_index) = 0;
  // The nodes that have not yet run read `tensor`, of the same shape, for that initializer.
  virtual void Replace(const Value& initializer, const Tensor& tensor) = 0;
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
                               SampleRange samples, Observer observe) = 0;
  absl::Status Observe(const Model& model, const std::vector<const Value*>& values,
                       Observer observe) {
    return Observe(model, values, all_samples(), observe);
  }
  // The same values, for a pass that needs one of them on all samples before it goes on to the
  // next. The result must not outlive this, nor may that of the next function.
  virtual absl::StatusOr<std::unique_ptr<Sweep>> StartSweep(const Model& model,
                                                            const std::vector<const Value*>& values,
                                                            SampleRange samples) = 0;
  // Runs `model` and keeps its outputs, on disk if they are large.
  virtual absl::StatusOr<std::unique_ptr<RecordedOutputs>> Record(const Model& model,
                                                                  SampleRange samples) = 0;
  // Moves a result that was costly to compute out of memory, to a temporary file that lasts as long
  // as it does.
  virtual absl::Status Store(Tensor& result) = 0;

  virtual int64_t sample_count() const = 0;
  SampleRange all_samples() const { return {0, sample_count()}; }
};

}  // namespace onnxmill::internal
