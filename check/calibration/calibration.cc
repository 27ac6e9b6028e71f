#include "check/calibration/calibration.h"

#include <algorithm>
#include <cmath>

#include "check/comparison/compare.h"
#include "check/running/probe.h"
#include "check/running/runnable.h"
#include "check/running/spill_store.h"
#include "check/samples/sample.h"
#include "toolkit/base/log.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

struct Run {
  std::vector<NamedTensor> feeds;
  Outputs outputs;
};

int64_t BytesOf(const Run& run) {
  int64_t bytes = 1;
  for (const NamedTensor& feed : run.feeds) bytes += feed.tensor.byte_size();
  for (const std::vector<Tensor>& output : run.outputs) {
    for (const Tensor& tensor : output) bytes += tensor.byte_size();
  }
  return bytes;
}

class FileCalibration : public Calibration {
 public:
  FileCalibration(SampleFiles files, OnnxRuntime& runtime)
      : files_(std::move(files)), runtime_(runtime) {}

  absl::Status Observe(const Model& model, const std::vector<const Value*>& values,
                       Observer observe) override {
    std::vector<std::string> names(values.size());
    std::ranges::transform(values, names.begin(), &Value::name);
    const Probe probe = MakeProbe(model, names);
    if (probe.indices.empty()) return absl::OkStatus();
    return RunAll(*probe.model, [&](int64_t sample, Run& run) {
      for (size_t i = 0; i < run.outputs.size(); ++i) {
        for (const Tensor& tensor : run.outputs[i]) {
          if (tensor.element_count() > 0)
            MILL_RETURN_IF_ERROR(observe(sample, probe.indices[i], tensor));
        }
      }
      return absl::OkStatus();
    });
  }

  absl::StatusOr<std::unique_ptr<RecordedOutputs>> Record(const Model& model) override;

  // Each sample runs on one thread, so that no result depends on their number. As many run at once
  // as fit the memory, and `visit` sees them in order.
  absl::Status RunAll(const Model& model, absl::FunctionRef<absl::Status(int64_t, Run&)> visit) {
    const auto runnable =
        OpenRunnable(model, /*for_gpu=*/false, runtime_, OnnxRuntime::Mode::kRepeatable);
    MILL_RETURN_IF_ERROR(InContext("--calibration", runnable.status()));
    Resources& resources = runtime_.resources();
    int64_t largest = 0;
    for (int64_t next = 0; next < files_.size();) {
      const int64_t fitting = largest == 0 ? 1 : resources.max_memory() / largest;
      const int64_t count =
          std::min(std::clamp<int64_t>(fitting, 1, resources.threads()), files_.size() - next);
      absl::StatusOr<std::vector<Run>> runs = RunAtOnce(*runnable, next, count);
      MILL_RETURN_IF_ERROR(InContext("--calibration", runs.status()));
      for (Run& run : *runs) {
        largest = std::max(largest, BytesOf(run));
        MILL_RETURN_IF_ERROR(visit(next++, run));
      }
    }
    const std::string& excess = runnable->session->excess();
    if (!excess.empty() && !std::exchange(has_warned_, true))
      Log(LogLevel::kWarning, "--calibration: " + excess);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::vector<Run>> RunAtOnce(const Runnable& runnable, int64_t first,
                                             int64_t count) const {
    std::vector<absl::StatusOr<Sample>> samples(count);
    MILL_RETURN_IF_ERROR(runtime_.resources().ParallelFor(count, [&](int64_t i) {
      samples[i] = files_.Read(first + i, *runnable.model);
      return absl::OkStatus();
    }));
    std::vector<std::vector<NamedTensor>> feeds;
    for (const absl::StatusOr<Sample>& sample : samples) {
      MILL_RETURN_IF_ERROR(sample.status());
      MILL_ASSIGN_OR_RETURN(feeds.emplace_back(), FeedsFor(*runnable.model, *sample));
    }
    std::vector<absl::StatusOr<Outputs>> outputs = runnable.session->RunEach(feeds);
    std::vector<Run> runs;
    for (int64_t i = 0; i < count; ++i) {
      MILL_RETURN_IF_ERROR(InContext(samples[i]->label, outputs[i].status()));
      runs.push_back({std::move(feeds[i]), *std::move(outputs[i])});
    }
    return runs;
  }

  SampleFiles files_;
  OnnxRuntime& runtime_;
  bool has_warned_ = false;
};

class StoredOutputs : public RecordedOutputs {
 public:
  StoredOutputs(FileCalibration& calibration, std::vector<Outputs> expected)
      : calibration_(calibration), expected_(std::move(expected)) {}

  absl::StatusOr<double> WorstError(const Model& model) override {
    Difference worst;
    MILL_RETURN_IF_ERROR(calibration_.RunAll(model, [&](int64_t sample, Run& run) -> absl::Status {
      if (run.outputs.size() != expected_[sample].size())
        return InternalError("the model has other outputs than the recorded one");
      const Padding padding(model, run.feeds);
      for (int i = 0; i < std::ssize(run.outputs); ++i) {
        const Type& type = model.graph().output_declaration(i).type;
        MILL_ASSIGN_OR_RETURN(const Difference difference,
                              Compare(expected_[sample][i], run.outputs[i], type, padding));
        worst.Absorb(difference);
      }
      return absl::OkStatus();
    }));
    return worst.flaw.empty() ? worst.relative : INFINITY;
  }

 private:
  FileCalibration& calibration_;
  std::vector<Outputs> expected_;
};

absl::StatusOr<std::unique_ptr<RecordedOutputs>> FileCalibration::Record(const Model& model) {
  SpillStore store(runtime_.temp_dir());
  std::vector<Outputs> expected;
  MILL_RETURN_IF_ERROR(RunAll(model, [&](int64_t, Run& run) {
    return store.Keep(expected.emplace_back(std::move(run.outputs)));
  }));
  return std::make_unique<StoredOutputs>(*this, std::move(expected));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Calibration>> OpenCalibration(const std::string& path,
                                                             const Model& model,
                                                             OnnxRuntime& runtime) {
  absl::StatusOr<SampleFiles> files = SampleFiles::Find(path);
  MILL_RETURN_IF_ERROR(InContext("--calibration", files.status()));
  MILL_RETURN_IF_ERROR(InContext("--calibration", files->Read(0, model).status()));
  return std::make_unique<FileCalibration>(*std::move(files), runtime);
}

}  // namespace onnxmill::internal
