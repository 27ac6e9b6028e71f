#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "io/stage.h"
#include "runtime/onnx_runtime.h"
#include "runtime/worker_process.h"

namespace onnxmill::internal {

// The settings of worker/protocol.h.
struct SessionSettings {
  void Put(Channel& channel) const;

  int threads = 1;
  bool is_as_written = false;
  int fill = -1;
  std::vector<std::string> entries;  // Names and values, in turn.
  std::vector<std::string> custom_ops;
  std::string profile;
};

// A model that is open in a worker. It keeps what it takes to open the model again after a crash.
class WorkerSession : public RuntimeSession {
 public:
  // ONNX Runtime reads `path`, or `staged` if that is empty.
  WorkerSession(OnnxRuntime& runtime, const Model& model, SessionSettings settings,
                std::string path, StagedModel staged);
  ~WorkerSession() override;

  absl::Status Open();

  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<NamedTensor>& inputs) override;
  absl::StatusOr<Outputs> RunAny(const std::vector<NamedTensor>& inputs) override;
  std::vector<absl::StatusOr<Outputs>> RunEach(std::span<const std::vector<NamedTensor>> inputs,
                                               std::span<SpillStore* const> stores) override;
  double seconds() const override { return seconds_; }
  bool is_lost() const override { return !loss_.ok(); }

 private:
  absl::Status OpenInWorker();
  absl::Status Exchange(std::span<const std::vector<NamedTensor>> inputs,
                        std::span<SpillStore* const> stores,
                        std::vector<absl::StatusOr<Outputs>>& results);
  absl::Status PutInputs(const std::vector<NamedTensor>& inputs);
  absl::StatusOr<Outputs> GetOutputs(std::span<SpillStore* const> stores);

  OnnxRuntime& runtime_;
  SessionSettings settings_;
  std::string path_;
  StagedModel staged_;
  int64_t ir_version_;
  absl::flat_hash_set<std::string> sequence_inputs_;
  std::vector<std::string> output_names_;

  std::unique_ptr<WorkerProcess> worker_;  // Null after a crash.
  int crashes_in_a_row_ = 0;
  absl::Status loss_;
  // Of the last run.
  double seconds_ = 0;
  std::optional<size_t> first_non_tensor_;
};

}  // namespace onnxmill::internal
