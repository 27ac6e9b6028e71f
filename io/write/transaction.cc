// A save writes every file into a hidden workspace in the destination's folder, and then renames
// them into place: the companions (data files and the sidecar) first, the model last.
//
// That order is unsafe where the old model reads a companion that is to be replaced, as when
// `m.onnx` and `m.onnx.data` are saved over themselves. Twins bridge the gap, so that `m.onnx`
// always has the weights that belong to it:
//
//   after the rename of    m.onnx is                     and reads
//   nothing                the old model                 m.onnx.data, the old weights
//   the model's twin       the new model                 WORKSPACE/m.onnx.data
//   the data file's twin   the same                      the same; m.onnx.data is now a link to it
//   the model              the new model, as planned     m.onnx.data
//
// A journal in the workspace lists the files that become stale, for the next save to remove if this
// one is killed.

#include "io/write/transaction.h"

#include "io/wire/sources.h"
#include "io/write/file_writer.h"
#include "io/write/workspace.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal::io {
namespace {

constexpr int64_t kBlockBytes = 4096;

NameSet NamesOf(const std::vector<FilePlan>& files) {
  NameSet names;
  for (const FilePlan& file : files) names.insert(file.name);
  return names;
}

int64_t SpaceFor(const std::vector<FilePlan>& files) {
  int64_t bytes = 0;
  for (const FilePlan& file : files) bytes += AlignUp(file.size, kBlockBytes);
  return bytes;
}

absl::Status CheckFreeSpace(const SavePlan& plan, const Destination& destination) {
  MILL_ASSIGN_OR_RETURN(const auto old, destination.FindOldFiles(NamesOf(plan.companions())));
  const int64_t needed =
      SpaceFor(plan.models()) * (old.in_the_way ? 2 : 1) +
      SpaceFor(plan.companions()) * (old.in_the_way && plan.needs_single_links() ? 2 : 1);
  std::string folder = destination.folder();
  while (!FindFile(folder, destination.files()) && folder != FolderOf(folder)) {
    folder = FolderOf(folder);
  }
  const int64_t free = destination.files().FreeBytes(folder).value_or(INT64_MAX);
  if (needed <= free) return absl::OkStatus();
  return IoError("not enough space: the save needs ", FormatByteSize(needed), ", and '", folder,
                 "' has ", FormatByteSize(free),
                 " free; free some space, or write to another disk");
}

class Transaction {
 public:
  Transaction(SavePlan& plan, const Destination& destination, Workspace& workspace,
              Resources& resources)
      : plan_(plan),
        destination_(destination),
        workspace_(workspace),
        files_(destination.files()),
        resources_(resources) {}

  // In the workspace every file has its final name, so the models load there as they will later.
  absl::Status Write(const SaveOptions& options) {
    std::vector<FileToWrite> outputs;
    for (const auto* group : {&plan_.companions(), &plan_.models()}) {
      for (const FilePlan& file : *group) outputs.push_back(Output(file, file.name));
    }
    return WriteFiles(outputs, {.progress = options.progress}, files_, resources_);
  }

  absl::Status Publish(std::vector<std::string>& warnings) {
    MILL_RETURN_IF_ERROR(workspace_.LockDestination(resources_));
    MILL_RETURN_IF_ERROR(CheckNamesStillFree());
    MILL_ASSIGN_OR_RETURN(const auto old, destination_.FindOldFiles(NamesOf(plan_.companions())));
    if (old.in_the_way) MILL_RETURN_IF_ERROR(WriteTwins());
    MILL_RETURN_IF_ERROR(WriteJournal(old));
    MILL_RETURN_IF_ERROR(resources_.CheckCancelled());
    if (old.in_the_way) {
      MILL_RETURN_IF_ERROR(workspace_.SyncEntries());
      MILL_RETURN_IF_ERROR(workspace_.SyncDestination());
      MILL_RETURN_IF_ERROR(MoveIn(plan_.models(), /*twins=*/true));
    }
    MILL_RETURN_IF_ERROR(MoveIn(plan_.companions(), /*twins=*/old.in_the_way));
    MILL_RETURN_IF_ERROR(MoveIn(plan_.models(), /*twins=*/false));
    if (const absl::Status closed = workspace_.Close(old.stale); !closed.ok()) {
      warnings.push_back(absl::StrCat("the model is saved, but ", closed.message()));
    }
    return absl::OkStatus();
  }

  bool has_replaced_a_model() const { return has_replaced_a_model_; }

 private:
  // The names were chosen before the lock was held, so another save may have taken one since.
  absl::Status CheckNamesStillFree() const {
    for (const FilePlan& file : plan_.companions()) {
      if (!FindFile(destination_.PathOf(file.name), files_)) continue;
      if (!destination_.IsNeededByOthers(file.name)) continue;
      return IoError("another model has just been saved with '", destination_.PathOf(file.name),
                     "'; run the command again");
    }
    return absl::OkStatus();
  }

  std::string TwinOf(const std::vector<FilePlan>& group, size_t index) const {
    return absl::StrCat(kWorkingPrefix, &group == &plan_.models() ? "model-" : "data-", index);
  }

  FileToWrite Output(const FilePlan& file, const std::string& name) const {
    return {&file, workspace_.PathOf(name), destination_.PermissionsFor(file.name)};
  }

  // When the old model needs a file that is to be replaced, no order of two renames is safe. So a
  // twin of the new model that points into the workspace goes first; then a twin of each companion
  // takes its final name; then the model itself.
  absl::Status WriteTwins() {
    MILL_ASSIGN_OR_RETURN(const auto models, plan_.ModelsPointingInto(workspace_.name()));
    std::vector<FileToWrite> outputs;
    for (size_t i = 0; i < models.size(); ++i) {
      outputs.push_back(Output(models[i], TwinOf(plan_.models(), i)));
    }
    const std::vector<FilePlan>& companions = plan_.companions();
    std::vector<FilePlan> copies(companions.size());
    for (size_t i = 0; i < companions.size(); ++i) {
      const std::string path = workspace_.PathOf(companions[i].name);
      const std::string twin = TwinOf(companions, i);
      if (!plan_.needs_single_links() && files_.HardLink(path, workspace_.PathOf(twin)).ok())
        continue;
      MILL_ASSIGN_OR_RETURN(auto written, InputFile::Open(path, InputFile::Keep::kIfFew, files_));
      copies[i].name = companions[i].name;
      copies[i].Append({std::move(written), 0}, companions[i].size);
      outputs.push_back(Output(copies[i], twin));
    }
    return WriteFiles(outputs, {}, files_, resources_);
  }

  absl::Status WriteJournal(const Destination::OldFiles& old) {
    Journal journal{.models = destination_.model_names()};
    const auto add = [&](const std::string& name, const std::string& path) -> absl::Status {
      MILL_ASSIGN_OR_RETURN(const auto info, files_.Stat(path, FileSystem::Links::kDontFollow));
      if (info) journal.candidates.push_back(Journal::Candidate::Of(name, *info));
      return absl::OkStatus();
    };
    for (const std::string& name : old.stale)
      MILL_RETURN_IF_ERROR(add(name, destination_.PathOf(name)));
    const std::vector<FilePlan>& companions = plan_.companions();
    for (size_t i = 0; i < companions.size(); ++i) {
      const std::string& name = companions[i].name;
      MILL_RETURN_IF_ERROR(
          add(name, workspace_.PathOf(old.in_the_way ? TwinOf(companions, i) : name)));
      if (old.in_the_way) MILL_RETURN_IF_ERROR(add(name, destination_.PathOf(name)));
    }
    if (journal.candidates.empty()) return absl::OkStatus();
    // A workspace without a journal is cleared unseen, so one that a model points into needs it.
    return workspace_.WriteJournal(journal, /*durable=*/old.in_the_way);
  }

  absl::Status MoveIn(const std::vector<FilePlan>& group, bool twins) {
    for (size_t i = 0; i < group.size(); ++i) {
      MILL_RETURN_IF_ERROR(
          workspace_.MoveOut(twins ? TwinOf(group, i) : group[i].name, group[i].name));
      has_replaced_a_model_ |= &group == &plan_.models();
    }
    return group.empty() ? absl::OkStatus() : workspace_.SyncDestination();
  }

  SavePlan& plan_;
  const Destination& destination_;
  Workspace& workspace_;
  FileSystem& files_;
  Resources& resources_;
  bool has_replaced_a_model_ = false;
};

}  // namespace

absl::Status Commit(SavePlan& plan, const Destination& destination, const SaveOptions& options,
                    Resources& resources, std::vector<std::string>& warnings) {
  const std::vector<std::string>& names = destination.model_names();
  const std::string output =
      names.size() == 1 ? destination.PathOf(names[0]) : destination.folder();
  if (options.dry_run) {
    const absl::Status space = CheckFreeSpace(plan, destination);
    if (!space.ok()) warnings.emplace_back(space.message());
    return absl::OkStatus();
  }
  const auto workspace = Workspace::Open(destination, resources);
  MILL_RETURN_IF_ERROR(InContext(output, workspace.status()));
  MILL_RETURN_IF_ERROR(InContext(output, CheckFreeSpace(plan, destination)));
  Transaction transaction(plan, destination, **workspace, resources);
  MILL_RETURN_IF_ERROR(InContext(output, transaction.Write(options)));
  for (const std::string& name : names) {
    if (options.before_publish)
      MILL_RETURN_IF_ERROR(options.before_publish((*workspace)->PathOf(name)));
  }
  const absl::Status status = transaction.Publish(warnings);
  if (!transaction.has_replaced_a_model()) return InContext(output, status);
  return InContext(output + ": the new model is in place, but save it again to finish", status);
}

}  // namespace onnxmill::internal::io
