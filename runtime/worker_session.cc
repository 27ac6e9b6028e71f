#include "runtime/worker_session.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "runtime/values.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

// The search for samples tries hundreds of inputs, and each crash costs a load of the model.
constexpr int kMostCrashesInARow = 6;

bool IsSequence(const Type& type) {
  return type.kind == Type::Kind::kSequence ||
         (type.kind == Type::Kind::kOptional && !type.inner.empty() && IsSequence(type.inner[0]));
}

// The newest IR version that a library takes, if `refusal` is about that; or else 0.
int64_t IrVersionLimit(const absl::Status& refusal) {
  constexpr std::string_view kSign = "max supported IR version: ";
  const std::string message(refusal.message());
  const size_t at = message.find(kSign);
  return at == std::string::npos ? 0 : std::strtol(&message[at + kSign.size()], nullptr, 10);
}

absl::Status CheckTypes(const std::vector<NamedTensor>& inputs) {
  for (const auto& [name, tensor] : inputs) {
    if (IsSharedType(tensor.type())) continue;
    return ModelError("input '", name, "': a tensor of ", TypeName(tensor.type()),
                      " can't be fed to ONNX Runtime");
  }
  return absl::OkStatus();
}

}  // namespace

void SessionSettings::Put(Channel& channel) const {
  channel.PutInt(threads);
  channel.PutInt(is_as_written);
  channel.PutInt(fill);
  channel.PutTexts(entries);
  channel.PutTexts(custom_ops);
  channel.PutText(profile);
}

WorkerSession::WorkerSession(OnnxRuntime& runtime, const Model& model, SessionSettings settings,
                             std::string path, StagedModel staged)
    : runtime_(runtime),
      settings_(std::move(settings)),
      path_(std::move(path)),
      staged_(std::move(staged)),
      ir_version_(model.ir_version) {
  for (const Value* input : model.graph().inputs()) {
    if (input->declaration() && IsSequence(input->declaration()->type))
      sequence_inputs_.insert(input->name());
  }
  for (const Value* output : model.graph().outputs()) output_names_.push_back(output->name());
}

WorkerSession::~WorkerSession() {
  if (!worker_) return;
  worker_->Request(WorkerRequest::kClose);
  if (worker_->Await().ok()) runtime_.ReturnWorker(std::move(worker_));
}

absl::Status WorkerSession::Open() {
  MILL_ASSIGN_OR_RETURN(worker_, runtime_.BorrowWorker());
  return OpenInWorker();
}

// An IR version only announces features, so a library that has those which the model uses can run
// it under an older one. Of a field that is serialized twice, the last one counts.
absl::Status WorkerSession::OpenInWorker() {
  const int64_t version = std::min(ir_version_, worker_->newest_ir_version);
  if (version < ir_version_) staged_.proto += {'\x08', static_cast<char>(version)};
  Channel& channel = worker_->Request(WorkerRequest::kOpen);
  settings_.Put(channel);
  channel.PutInt(!path_.empty());
  channel.PutText(path_.empty() ? staged_.proto : path_);
  channel.PutTexts(output_names_);
  absl::Status status = worker_->Await();
  const int64_t limit = IrVersionLimit(status);
  if (!path_.empty() || limit <= 0 || limit >= std::min<int64_t>(version, 128)) return status;
  worker_->newest_ir_version = limit;
  return OpenInWorker();
}

absl::StatusOr<std::vector<Tensor>> WorkerSession::Run(const std::vector<NamedTensor>& inputs) {
  MILL_ASSIGN_OR_RETURN(Outputs outputs, RunAny(inputs));
  if (first_non_tensor_)
    return ModelError("output '", output_names_[*first_non_tensor_], "' is not a tensor");
  std::vector<Tensor> tensors;
  tensors.reserve(outputs.size());
  for (std::vector<Tensor>& output : outputs) tensors.push_back(std::move(output[0]));
  return tensors;
}

absl::StatusOr<Outputs> WorkerSession::RunAny(const std::vector<NamedTensor>& inputs) {
  return std::move(RunEach({&inputs, 1}, {})[0]);
}

std::vector<absl::StatusOr<Outputs>> WorkerSession::RunEach(
    std::span<const std::vector<NamedTensor>> inputs, std::span<SpillStore* const> stores) {
  if (!is_lost()) loss_ = runtime_.resources().CheckCancelled();
  if (!is_lost() && !worker_) loss_ = Open();
  absl::Status status = loss_;
  for (const std::vector<NamedTensor>& one : inputs) status.Update(CheckTypes(one));
  std::vector<absl::StatusOr<Outputs>> results;
  if (status.ok()) {
    status = Exchange(inputs, stores, results);
    crashes_in_a_row_ = status.ok() ? 0 : crashes_in_a_row_ + 1;
    if (!absl::IsFailedPrecondition(status) || crashes_in_a_row_ == kMostCrashesInARow)
      loss_ = status;
  }
  if (!status.ok()) results.assign(inputs.size(), status);
  return results;
}

// Fails only if the worker is lost.
absl::Status WorkerSession::Exchange(std::span<const std::vector<NamedTensor>> inputs,
                                     std::span<SpillStore* const> stores,
                                     std::vector<absl::StatusOr<Outputs>>& results) {
  // A worker in the middle of a message is of no more use.
  absl::Cleanup abandon = [this] { worker_.reset(); };
  worker_->Request(WorkerRequest::kRun).PutInt(std::ssize(inputs));
  for (const std::vector<NamedTensor>& one : inputs) MILL_RETURN_IF_ERROR(PutInputs(one));
  MILL_RETURN_IF_ERROR(worker_->Await());
  while (results.size() < inputs.size()) {
    if (absl::Status run = worker_->Await(); !run.ok()) {
      results.emplace_back(std::move(run));
      continue;
    }
    MILL_ASSIGN_OR_RETURN(Outputs outputs, GetOutputs(stores));
    results.emplace_back(std::move(outputs));
  }
  MILL_RETURN_IF_ERROR(worker_->CheckAlive());
  std::move(abandon).Cancel();
  return absl::OkStatus();
}

absl::Status WorkerSession::PutInputs(const std::vector<NamedTensor>& inputs) {
  std::map<std::string_view, std::vector<Tensor>> by_name;
  for (const NamedTensor& input : inputs) by_name[input.name].push_back(input.tensor);
  Channel& channel = worker_->channel();
  channel.PutInt(std::ssize(by_name));
  for (const auto& [name, tensors] : by_name) {
    channel.PutText(name);
    channel.PutInt(sequence_inputs_.contains(name));
    channel.PutInt(std::ssize(tensors));
    for (const Tensor& tensor : tensors) MILL_RETURN_IF_ERROR(PutTensor(tensor, channel));
  }
  return absl::OkStatus();
}

absl::StatusOr<Outputs> WorkerSession::GetOutputs(std::span<SpillStore* const> stores) {
  SpillStore in_memory("", INT64_MAX);
  Channel& channel = worker_->channel();
  seconds_ = static_cast<double>(channel.GetInt()) * 1e-9;
  first_non_tensor_.reset();
  Outputs outputs(output_names_.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (channel.GetInt() == 0 && !first_non_tensor_) first_non_tensor_ = i;
    for (size_t left = channel.GetCount(); left > 0 && channel.ok(); --left) {
      MILL_RETURN_IF_ERROR(runtime_.resources().CheckCancelled());
      MILL_ASSIGN_OR_RETURN(outputs[i].emplace_back(),
                            GetTensor(channel, stores.empty() ? in_memory : *stores[i]));
    }
  }
  return outputs;
}

}  // namespace onnxmill::internal
