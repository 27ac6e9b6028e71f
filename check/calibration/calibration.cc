#include "check/calibration/calibration.h"

#include <algorithm>
#include <cmath>

#include "check/calibration/sweep.h"
#include "check/comparison/compare.h"
#include "check/comparison/rows.h"
#include "check/running/probe.h"
#include "check/running/runnable.h"
#include "check/samples/sample.h"
#include "runtime/spill_store.h"
#include "toolkit/base/log.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

struct Run {
  std::vector<NamedTensor> feeds;
  Outputs outputs;
};

std::vector<std::string> NamesOf(const std::vector<const Value*>& values) {
  std::vector<std::string> names(values.size());
  std::ranges::transform(values, names.begin(), &Value::name);
  return names;
}

class FileCalibration : public Calibration {
 public:
  FileCalibration(SampleFiles files, OnnxRuntime& runtime)
      : files_(std::move(files)), runtime_(runtime), results_(runtime.temp_dir()) {}

  absl::Status Observe(const Model& model, const std::vector<const Value*>& values,
                       SampleRange samples, Observer observe) override {
    const Probe probe = MakeProbe(model, NamesOf(values));
    if (probe.indices.empty()) return absl::OkStatus();
    return RunAll(*probe.model, samples, [&](int64_t sample, Run& run) {
      for (size_t i = 0; i < run.outputs.size(); ++i) {
        for (const Tensor& tensor : run.outputs[i]) {
          if (tensor.element_count() > 0)
            MILL_RETURN_IF_ERROR(observe(sample, probe.indices[i], tensor));
        }
      }
      return absl::OkStatus();
    });
  }

  absl::StatusOr<std::unique_ptr<Sweep>> StartSweep(const Model& model,
                                                    const std::vector<const Value*>& values,
                                                    SampleRange samples) override {
    return StartPiecewiseSweep(model, NamesOf(values), files_, samples, runtime_);
  }

  absl::StatusOr<std::unique_ptr<RecordedOutputs>> Record(const Model& model,
                                                          SampleRange samples) override;
  absl::Status Store(Tensor& result) override { return results_.Keep(result); }
  int64_t sample_count() const override { return files_.size(); }
  Resources& resources() const { return runtime_.resources(); }

  // Each sample runs on one thread, so that no result depends on their number. As many run at once
  // as fit the memory, and `visit` sees them in order.
  absl::Status RunAll(const Model& model, SampleRange samples,
                      absl::FunctionRef<absl::Status(int64_t, Run&)> visit) {
    const auto runnable =
        OpenRunnable(model, /*for_gpu=*/false, runtime_, OnnxRuntime::Mode::kRepeatable);
    MILL_RETURN_IF_ERROR(InContext("--calibration", runnable.status()));
    for (int64_t next = samples.begin; next < samples.end;) {
      const int64_t count = std::min<int64_t>(resources().threads(), samples.end - next);
      absl::StatusOr<std::vector<Run>> runs = RunAtOnce(*runnable, next, count);
      MILL_RETURN_IF_ERROR(InContext("--calibration", runs.status()));
      for (Run& run : *runs) MILL_RETURN_IF_ERROR(visit(next++, run));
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
  SpillStore results_;
  bool has_warned_ = false;
};

// Of one run against the recorded one.
struct Losses {
  RowDifference logits;
  double squares = 0;
  int64_t outputs = 0;
};

absl::StatusOr<Losses> MeasureLosses(const Model& model, const Outputs& expected, const Run& run) {
  const Graph& graph = model.graph();
  const Padding padding(model, run.feeds);
  Losses losses;
  std::vector<bool> are_logits(expected.size());
  for (int i = 0; i < std::ssize(expected); ++i) {
    if (expected[i].size() != 1 || run.outputs[i].size() != 1) continue;
    MILL_ASSIGN_OR_RETURN(const RowDifference rows,
                          CompareRows(graph.outputs()[i]->name(), expected[i][0], run.outputs[i][0],
                                      graph.output_declaration(i).type, padding));
    losses.logits.Absorb(rows);
    are_logits[i] = rows.logit_rows > 0;
  }
  const bool has_only_caches = std::ranges::all_of(graph.outputs(), IsCacheName, &Value::name);
  for (int i = 0; i < std::ssize(expected); ++i) {
    if (are_logits[i] || (IsCacheName(graph.outputs()[i]->name()) && !has_only_caches)) continue;
    MILL_ASSIGN_OR_RETURN(
        const Difference difference,
        Compare(expected[i], run.outputs[i], graph.output_declaration(i).type, padding));
    losses.squares += difference.flaw.empty() ? difference.relative * difference.relative : 1;
    ++losses.outputs;
  }
  return losses;
}

class StoredOutputs : public RecordedOutputs {
 public:
  StoredOutputs(FileCalibration& calibration, SampleRange samples, std::vector<Outputs> expected)
      : calibration_(calibration), samples_(samples), expected_(std::move(expected)) {}

  absl::StatusOr<double> WorstError(const Model& model) override {
    Difference worst;
    MILL_RETURN_IF_ERROR(RunAll(model, [&](const Outputs& expected, Run& run) -> absl::Status {
      const Padding padding(model, run.feeds);
      for (int i = 0; i < std::ssize(run.outputs); ++i) {
        const Type& type = model.graph().output_declaration(i).type;
        MILL_ASSIGN_OR_RETURN(const Difference difference,
                              Compare(expected[i], run.outputs[i], type, padding,
                                      {.resources = &calibration_.resources()}));
        worst.Absorb(difference);
      }
      return absl::OkStatus();
    }));
    if (!worst.flaw.empty()) return INFINITY;
    if (worst.compared > 0) return worst.relative;
    return UsageError("--calibration: the samples give no output that could be compared");
  }

  absl::StatusOr<double> Loss(const Model& model) override {
    std::vector<Run> runs;
    MILL_RETURN_IF_ERROR(RunAll(model, [&](const Outputs&, Run& run) {
      runs.push_back(std::move(run));
      return absl::OkStatus();
    }));
    std::vector<Losses> each(runs.size());
    MILL_RETURN_IF_ERROR(
        calibration_.resources().ParallelFor(std::ssize(runs), [&](int64_t i) -> absl::Status {
          MILL_ASSIGN_OR_RETURN(each[i], MeasureLosses(model, expected_[i], runs[i]));
          return absl::OkStatus();
        }));
    Losses all;
    for (const Losses& losses : each) {
      all.logits.Absorb(losses.logits);
      all.squares += losses.squares;
      all.outputs += losses.outputs;
    }
    return all.logits.kl_divergence().value_or(0) +
           all.squares / static_cast<double>(std::max<int64_t>(all.outputs, 1));
  }

 private:
  absl::Status RunAll(const Model& model,
                      absl::FunctionRef<absl::Status(const Outputs&, Run&)> visit) {
    return calibration_.RunAll(model, samples_, [&](int64_t sample, Run& run) {
      const Outputs& expected = expected_[sample - samples_.begin];
      return run.outputs.size() == expected.size()
                 ? visit(expected, run)
                 : InternalError("the model has other outputs than the recorded one");
    });
  }

  FileCalibration& calibration_;
  SampleRange samples_;
  std::vector<Outputs> expected_;
};

absl::StatusOr<std::unique_ptr<RecordedOutputs>> FileCalibration::Record(const Model& model,
                                                                         SampleRange samples) {
  SpillStore store(runtime_.temp_dir());
  std::vector<Outputs> expected;
  MILL_RETURN_IF_ERROR(RunAll(model, samples, [&](int64_t, Run& run) {
    return store.Keep(expected.emplace_back(std::move(run.outputs)));
  }));
  return std::make_unique<StoredOutputs>(*this, samples, std::move(expected));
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
