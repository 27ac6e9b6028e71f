#include <ranges>

#include "io/checkpoint/checkpoint.h"
#include "io/checkpoint/old_checkpoint.h"
#include "io/checkpoint/plan.h"
#include "io/write/file_writer.h"
#include "io/write/workspace.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

std::string DescribeKeeping(const io::OldCheckpoint::Renaming& renaming, bool dry_run) {
  return absl::StrCat("'", renaming.from, "' differs from the new checkpoint, so it ",
                      dry_run ? "would be" : "is", " kept as '", renaming.to, "'");
}

absl::Status Publish(const std::vector<io::FilePlan>& files, const io::OldCheckpoint& old,
                     const io::Destination& destination, io::Workspace& workspace,
                     Resources& resources, std::vector<std::string>& warnings) {
  MILL_RETURN_IF_ERROR(workspace.LockDestination(resources));
  MILL_RETURN_IF_ERROR(resources.CheckCancelled());
  const std::string& name = files[0].name;
  const bool had_data = old.IsDisposablePair();
  const std::vector<io::OldCheckpoint::Renaming> renamings = old.Renamings();
  for (const auto& [from, to] : renamings) {
    MILL_RETURN_IF_ERROR(destination.files().Rename(from, to));
    MILL_RETURN_IF_ERROR(workspace.SyncDestination());
  }
  if (!renamings.empty()) warnings.push_back(DescribeKeeping(renamings.back(), /*dry_run=*/false));
  if (had_data && files.size() > 1) {
    MILL_RETURN_IF_ERROR(destination.files().Remove(destination.PathOf(name)));
    MILL_RETURN_IF_ERROR(workspace.SyncDestination());
  }
  for (const io::FilePlan& file : std::views::reverse(files)) {
    MILL_RETURN_IF_ERROR(workspace.MoveOut(file.name, file.name));
    MILL_RETURN_IF_ERROR(workspace.SyncDestination());
  }
  if (had_data && files.size() == 1) return workspace.Close({name + kCheckpointDataSuffix});
  return workspace.Close({});
}

}  // namespace

absl::StatusOr<SaveResult> SaveCheckpoint(const Checkpoint& checkpoint, const std::string& path,
                                          const SaveOptions& options, Resources& resources) {
  const auto files = io::PlanCheckpoint(checkpoint, NameOf(path), options.external_data);
  MILL_RETURN_IF_ERROR(InContext(path, files.status()));
  const io::Destination destination(FolderOf(path),
                                    {NameOf(path), NameOf(path) + kCheckpointDataSuffix},
                                    options.inputs, *options.file_system);
  MILL_RETURN_IF_ERROR(destination.CheckModelPaths());
  SaveResult result;
  for (const io::FilePlan& file : *files)
    result.files.push_back({SourceFile::Role::kData, destination.PathOf(file.name), file.size});
  MILL_ASSIGN_OR_RETURN(const auto old,
                        io::OldCheckpoint::Find(path, checkpoint, files->size() > 1, resources));
  if (options.dry_run) {
    if (const auto renamings = old.Renamings(); !renamings.empty())
      result.warnings.push_back(DescribeKeeping(renamings.back(), /*dry_run=*/true));
    return result;
  }

  const auto workspace = io::Workspace::Open(destination, resources);
  MILL_RETURN_IF_ERROR(InContext(path, workspace.status()));
  std::vector<io::FileToWrite> outputs;
  for (const io::FilePlan& file : *files)
    outputs.push_back(
        {&file, (*workspace)->PathOf(file.name), destination.PermissionsFor(file.name)});
  MILL_RETURN_IF_ERROR(InContext(path, io::WriteFiles(outputs, {.progress = options.progress},
                                                      destination.files(), resources)));
  if (options.before_publish) MILL_RETURN_IF_ERROR(options.before_publish(outputs[0].path));
  MILL_RETURN_IF_ERROR(
      InContext(path, Publish(*files, old, destination, **workspace, resources, result.warnings)));
  return result;
}

}  // namespace onnxmill::internal
