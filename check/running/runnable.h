#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "check/pieces/piecewise_session.h"
#include "runtime/onnx_runtime.h"

namespace onnxmill::internal {

// A model that is ready to run in ONNX Runtime, within --run-memory.
struct Runnable {
  // The copy in fp32 that runs in its place, if the CPU has no kernels for its half precision.
  std::unique_ptr<Model> widened;
  const Model* model = nullptr;  // That copy, or the model itself.
  // What runs in place of that, if its quantized products need ONNX Runtime's folding to take the
  // kernels that they take at default settings.
  std::unique_ptr<Model> folded;
  std::unique_ptr<PiecewiseSession> session;
};

// A copy that computes in float32.
absl::StatusOr<std::unique_ptr<Model>> Widen(const Model& model, OnnxRuntime& runtime);

// `model` must outlive the result. Opens it as it is, or else widened if it has bfloat16, or has
// float16 and is `for_gpu`.
absl::StatusOr<Runnable> OpenRunnable(const Model& model, bool for_gpu, OnnxRuntime& runtime,
                                      OnnxRuntime::Mode mode = OnnxRuntime::Mode::kParallel);

}  // namespace onnxmill::internal
