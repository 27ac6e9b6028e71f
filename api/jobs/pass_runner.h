#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "api/options/options.h"
#include "api/reports/report.h"
#include "passes/registry.h"
#include "runtime/onnx_runtime.h"
#include "toolkit/pass/calibration.h"

namespace onnxmill::internal {

// The pipeline of one job with all that its passes need. It can run more than once.
class PassRunner {
 public:
  using ChangeObserver = std::function<void(const Pass&, const Model&)>;

  static absl::StatusOr<std::unique_ptr<PassRunner>> Make(Job job, const Model& model,
                                                          const Options& options,
                                                          Resources& resources);

  // Fills in what `report` says about the passes and the graph that they leave.
  absl::Status Run(Model& model, Report& report, const ChangeObserver& observe = {});
  // Leaves the pass out of later runs.
  void Drop(const std::string& pass);
  // Whether any pass that is left in the pipeline quantizes.
  bool Quantizes() const;

  OnnxRuntime& runtime() { return runtime_; }

 private:
  PassRunner(const Options& options, Resources& resources)
      : options_(options), runtime_(options.check.runtime, options.temp_dir, resources) {
    runtime_.progress = options.progress;
  }
  absl::StatusOr<int64_t> SavedBytes(const Model& model);
  absl::Status CheckSize(const Model& model);
  absl::Status Dump(std::string_view label, const Model& model);

  const Options& options_;
  OnnxRuntime runtime_;
  Registry registry_;
  std::unique_ptr<Calibration> calibration_;
  std::string file_name_;  // Of the output, whose data files are named after it.
  int dump_count_ = 0;
};

}  // namespace onnxmill::internal
