#include "api/jobs/zoo/runner.h"

#include <algorithm>
#include <list>

#include "api/jobs/cache.h"
#include "api/jobs/transform.h"
#include "check/verification/latency.h"
#include "io/temporary_folder.h"
#include "toolkit/base/machine.h"
#include "toolkit/base/os/child_process.h"
#include "toolkit/base/status.h"

// A child sends its cache slot, if it has one to fill, and then its row: the parent writes the
// cache, since it alone knows of a child that was stopped.
namespace onnxmill::internal {
namespace {

constexpr char kMemoryAdvice[] = "; --memory-limit and --jobs decide how much it gets";

// A model that hit a limit gets another try once that changes.
std::string LimitsOf(const ZooOptions& options) {
  return absl::StrCat(options.timeout_seconds, " s, ", options.memory_limit, " bytes");
}

bool MayHaveHitLimit(RowStatus status) {
  return status == RowStatus::kTimeout || status == RowStatus::kOutOfMemory;
}

ZooRow Process(const ZooMember& member, Options options, const std::string& folder) {
  options.temp_dir = folder;
  options.progress = nullptr;
  options.json = false;
  options.reports.clear();
  options.check.cache_dir.clear();
  options.check.writes_reproducer = false;
  if (!options.check.policy) options.check.policy = CheckOptions::Policy::kStrict;
  Report report;
  const std::string output = JoinPath(folder, "result/model.onnx");
  const absl::Status status = TransformFile(Job::kOptimize, member.path, output, options, report);
  ZooRow row = RowOf(report);
  row.is_machine_failure |= absl::IsUnavailable(status) || absl::IsCancelled(status);
  if (absl::IsResourceExhausted(status)) {
    row.status = RowStatus::kOutOfMemory;
    row.message += kMemoryAdvice;
    row.is_machine_failure = options.check.zoo.memory_limit == 0;
  }
  if (status.ok() && options.check.zoo.latency) {
    Resources resources(options.limits);
    OnnxRuntime runtime(options.check.runtime, folder, resources);
    const Latencies latencies =
        MeasureLatencies(member.path, output, options.check.verify, runtime);
    row.latency_before = latencies.before;
    row.latency_after = latencies.after;
  }
  return row;
}

void Work(const ZooMember& member, int threads, int64_t memory, const std::string& folder,
          ChildProcess::Send send) {
  Options options = member.options;
  if (options.limits.threads == 0) options.limits.threads = threads;
  options.check.runtime.memory_limit = memory;
  absl::StatusOr<CacheSlot> slot = UsesCache(options)
                                       ? FindCacheSlot("zoo " + member.name, member.path, options)
                                       : absl::NotFoundError("");
  if (slot.ok()) {
    absl::StatusOr<ZooRow> row = RowFromJson(slot->result["row"]);
    if (row.ok() && (!MayHaveHitLimit(row->status) ||
                     slot->result["limits"].string() == LimitsOf(options.check.zoo))) {
      row->cached = true;
      return send(RowToJson(*row).ToString());
    }
    send(Json::Object()
             .Set("slot", NameOf(slot->path))
             .Set("inputs", std::move(slot->inputs))
             .ToString());
  }
  send(RowToJson(Process(member, options, folder)).ToString());
}

struct Task {
  const ZooMember& member;
  std::unique_ptr<TemporaryFolder> folder;
  std::unique_ptr<ChildProcess> child;  // Ends before its folder goes.
};

ZooRow RowOfUnfinished(const ChildProcess& child, const ZooOptions& options) {
  using enum ChildProcess::Ending;
  ZooRow row{
      .status = RowStatus::kCrash, .message = "it " + child.cause(), .seconds = child.seconds()};
  if (child.ending() == kTimedOut) {
    row.status = RowStatus::kTimeout;
    row.message += "; --timeout sets that limit";
  } else if (child.ending() == kOutOfMemory) {
    row.status = RowStatus::kOutOfMemory;
    row.message += kMemoryAdvice;
    // The default limit depends on the machine.
    row.is_machine_failure = !child.hit_limit() || options.memory_limit == 0;
  }
  return row;
}

// What may go better next time as it is (a crash, a full disk, a crowded machine) is not kept.
bool IsWorthCaching(const ZooRow& row) {
  return !row.is_machine_failure && row.status != RowStatus::kCrash &&
         row.status != RowStatus::kError;
}

ZooRow Finish(const Task& task) {
  const ZooOptions& options = task.member.options.check.zoo;
  ZooRow row = RowOfUnfinished(*task.child, options);
  CacheSlot slot;
  for (const std::string& text : task.child->messages()) {
    const absl::StatusOr<Json> message = Json::Parse(text);
    if (!message.ok()) continue;
    if (absl::StatusOr<ZooRow> sent = RowFromJson(*message); sent.ok()) row = *std::move(sent);
    if (const auto name = (*message)["slot"].string())
      slot = {.path = JoinPath(task.member.options.check.cache_dir, *name),
              .inputs = (*message)["inputs"]};
  }
  row.name = task.member.name;
  if (!slot.path.empty() && IsWorthCaching(row)) {
    const absl::Status stored =
        FillCacheSlot(std::move(slot),
                      Json::Object().Set("row", RowToJson(row)).Set("limits", LimitsOf(options)));
    if (!stored.ok()) Log(LogLevel::kWarning, InContext("--cache-dir", stored).message());
  }
  Log(LogLevel::kInfo, absl::StrCat(row.name, ": ", RowStatusName(row.status)));
  return row;
}

absl::StatusOr<Task> Start(const ZooMember& member, int jobs, int threads) {
  const ZooOptions& options = member.options.check.zoo;
  MILL_ASSIGN_OR_RETURN(auto folder, TemporaryFolder::Make(member.options.temp_dir));
  const int64_t memory = options.memory_limit > 0 ? options.memory_limit : UsableMemory() / jobs;
  MILL_ASSIGN_OR_RETURN(auto child, ChildProcess::Start(
                                        [&](ChildProcess::Send send) {
                                          Work(member, threads, memory, folder->path(), send);
                                        },
                                        {options.timeout_seconds, memory}));
  return Task{member, std::move(folder), std::move(child)};
}

}  // namespace

absl::Status RunMembers(const std::vector<ZooMember>& members, const Options& options,
                        std::vector<ZooRow>& rows) {
  const int jobs = std::clamp<int>(members.size(), 1, options.check.zoo.jobs);
  const int threads = std::max(Resources().threads() / jobs, 1);
  // The children inherit it.
  if (UsesCache(options)) MILL_RETURN_IF_ERROR(ProgramHash().status());
  std::list<Task> running;
  for (size_t next = 0; rows.size() < members.size();) {
    while (next < members.size() && std::ssize(running) < jobs) {
      MILL_ASSIGN_OR_RETURN(Task task, Start(members[next++], jobs, threads));
      running.push_back(std::move(task));
    }
    if (options.progress) options.progress("zoo", std::ssize(rows), std::ssize(members));
    std::vector<ChildProcess*> children;
    for (const Task& task : running) children.push_back(task.child.get());
    ChildProcess::Poll(children);
    if (options.limits.is_cancelled && options.limits.is_cancelled())
      return absl::CancelledError("interrupted");
    const auto has_ended = [](const Task& task) { return task.child->has_ended(); };
    for (const Task& task : running) {
      if (has_ended(task)) rows.push_back(Finish(task));
    }
    running.remove_if(has_ended);
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
