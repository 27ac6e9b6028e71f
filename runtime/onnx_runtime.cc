#include "runtime/onnx_runtime.h"

#include <algorithm>
#include <atomic>

#include "io/stage.h"
#include "runtime/library_path.h"
#include "runtime/worker_session.h"
#include "toolkit/base/os/process_memory.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/opaque.h"

namespace onnxmill::internal {
namespace {

// A model of no more nodes runs in less time than it takes to start threads.
constexpr int64_t kFewNodes = 8;
// Repeated, they make such a value in every float type.
constexpr int kByteOfSmallNumbers = 0x3c;
constexpr int kByteOfNans = 0xff;

std::atomic<int64_t> peak_of_workers = 0;

bool IsSmall(const Model& model) {
  const Graph& graph = model.graph();
  return graph.node_count() <= kFewNodes && model.functions.empty() &&
         std::ranges::all_of(graph.nodes(),
                             [](const Node* node) { return node->subgraphs().empty(); });
}

SessionSettings DefaultSettings(const RuntimeOptions& options, int threads) {
  SessionSettings settings{.threads = threads};
  for (const std::string& path : options.custom_ops)
    settings.custom_ops.push_back(UsersLibrary(path));
  return settings;
}

void AddEntry(std::string name, std::string value, SessionSettings& settings) {
  settings.entries.push_back(std::move(name));
  settings.entries.push_back(std::move(value));
}

// No rewrites, and no private copy of a weight.
void RunAsWritten(const Model& model, SessionSettings& settings) {
  settings.is_as_written = true;
  AddEntry("session.intra_op.allow_spinning", "0", settings);
  // MatMulNBits heeds its accuracy level only with a packed copy, and is too exact without.
  const auto needs_packing = [](const Node* node) {
    return node->Is("MatMulNBits", kMicrosoftDomain) && node->Int("accuracy_level", 0) > 1;
  };
  if (std::ranges::none_of(AllNodes(model.graph()), needs_packing))
    AddEntry("session.disable_prepacking", "1", settings);
}

absl::Status CheckCustomOps(const RuntimeOptions& options, WorkerProcess& worker) {
  for (const std::string& path : options.custom_ops) {
    SessionSettings{.custom_ops = {UsersLibrary(path)}}.Put(
        worker.Request(WorkerRequest::kTrySettings));
    absl::Status status = worker.Await();
    if (absl::IsFailedPrecondition(status))
      return IoError("--custom-ops: can't use ", path, ": ", status.message());
    if (!status.ok()) return status;
  }
  return absl::OkStatus();
}

// The worker may have another current folder, and has other files behind /dev/stdin and the like.
// Any other link to the file stays: ONNX Runtime looks for the data files beside it.
absl::StatusOr<std::string> PathForWorker(const std::string& path) {
  if (FolderOf(path) == "/dev") return RealFileSystem().RealPath(path);
  MILL_ASSIGN_OR_RETURN(const std::string folder, RealFileSystem().RealPath(FolderOf(path)));
  return JoinPath(folder, NameOf(path));
}

// A pass that calibrates hands over a model whose opaque nodes are disguised.
absl::StatusOr<StagedModel> StageAsWritten(const Model& model, const std::string& temp_dir,
                                           Resources& resources) {
  const auto is_disguised = [](const Node* node) { return TrueDomain(*node) != node->domain(); };
  if (std::ranges::none_of(AllNodes(model.graph()), is_disguised))
    return StageModel(model, temp_dir, resources);
  const std::unique_ptr<Model> copy = Clone(model);
  const ScopedReveal reveal(*copy);
  return StageModel(*copy, temp_dir, resources);
}

}  // namespace

OnnxRuntime::OnnxRuntime(RuntimeOptions options, std::string temp_dir, Resources& resources)
    : options_(std::move(options)), temp_dir_(std::move(temp_dir)), resources_(resources) {}

OnnxRuntime::~OnnxRuntime() { WorkerProcess::Dismiss(std::move(idle_worker_)); }

absl::StatusOr<std::unique_ptr<Session>> OnnxRuntime::Open(const Model& model) {
  return Open(model, Mode::kRepeatable);
}

absl::StatusOr<std::unique_ptr<RuntimeSession>> OnnxRuntime::Open(
    const Model& model, Mode mode, const std::string& profile_folder) {
  MILL_ASSIGN_OR_RETURN(StagedModel staged, StageAsWritten(model, temp_dir_, resources_));
  SessionSettings settings = DefaultSettings(
      options_, mode == Mode::kRepeatable || IsSmall(model) ? 1 : resources_.threads());
  if (!profile_folder.empty()) {
    MILL_ASSIGN_OR_RETURN(settings.profile, PathForWorker(JoinPath(profile_folder, "profile")));
  }
  if (mode != Mode::kDeployed) RunAsWritten(model, settings);
  if (mode == Mode::kFilledWithNumbers) settings.fill = kByteOfSmallNumbers;
  if (mode == Mode::kFilledWithNans) settings.fill = kByteOfNans;
  AddEntry("session.model_external_initializers_file_folder_path", staged.data_folder, settings);
  auto session =
      std::make_unique<WorkerSession>(*this, model, std::move(settings), "", std::move(staged));
  MILL_RETURN_IF_ERROR(session->Open());
  return session;
}

absl::StatusOr<std::unique_ptr<RuntimeSession>> OnnxRuntime::OpenAsDeployed(const std::string& path,
                                                                            const Model& model) {
  MILL_ASSIGN_OR_RETURN(std::string place, PathForWorker(path));
  auto session =
      std::make_unique<WorkerSession>(*this, model, DefaultSettings(options_, resources_.threads()),
                                      std::move(place), StagedModel());
  MILL_RETURN_IF_ERROR(session->Open());
  return session;
}

absl::Status OnnxRuntime::CheckReads(const std::string& path, const Model& model) {
  MILL_ASSIGN_OR_RETURN(std::string place, PathForWorker(path));
  SessionSettings settings = DefaultSettings(options_, 1);
  settings.is_as_written = true;
  AddEntry("session.disable_prepacking", "1", settings);
  return WorkerSession(*this, model, std::move(settings), std::move(place), StagedModel()).Open();
}

absl::StatusOr<std::string> OnnxRuntime::Version() {
  MILL_ASSIGN_OR_RETURN(std::unique_ptr<WorkerProcess> worker, BorrowWorker());
  std::string version = worker->version();
  ReturnWorker(std::move(worker));
  return version;
}

absl::StatusOr<std::unique_ptr<WorkerProcess>> OnnxRuntime::BorrowWorker() {
  MILL_RETURN_IF_ERROR(resources_.CheckCancelled());
  if (const std::lock_guard lock(mutex_); idle_worker_) return std::move(idle_worker_);
  MILL_ASSIGN_OR_RETURN(std::unique_ptr<WorkerProcess> worker,
                        WorkerProcess::Start(options_, temp_dir_, resources_));
  MILL_RETURN_IF_ERROR(CheckCustomOps(options_, *worker));
  return worker;
}

void OnnxRuntime::ReturnWorker(std::unique_ptr<WorkerProcess> worker) {
  peak_of_workers = std::max<int64_t>(peak_of_workers, PeakResidentMemory(worker->pid()));
  const std::lock_guard lock(mutex_);
  idle_worker_ = std::move(worker);
}

bool LacksKernel(const absl::Status& status) {
  constexpr std::string_view kSigns[] = {"Could not find an implementation", "Kernel not found",
                                         "is not a registered function/op",
                                         "Current official support for domain"};
  return std::ranges::any_of(kSigns, [&](std::string_view sign) {
    return status.message().find(sign) != std::string_view::npos;
  });
}

int64_t PeakMemoryWithRuntime() { return PeakResidentMemory(CurrentProcess()) + peak_of_workers; }

}  // namespace onnxmill::internal
