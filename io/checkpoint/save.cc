#include <ranges>

#include "io/checkpoint/checkpoint.h"
#include "io/checkpoint/plan.h"
#include "io/write/file_writer.h"
#include "io/write/workspace.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

bool NeedsItsDataFile(const std::string& path) {
  const absl::StatusOr<Checkpoint> old = LoadCheckpoint(path);
  return old.ok() && old->files.size() > 1;
}

absl::Status Publish(const std::vector<io::FilePlan>& files, const io::Destination& destination,
                     io::Workspace& workspace, Resources& resources) {
  MILL_RETURN_IF_ERROR(workspace.LockDestination(resources));
  MILL_RETURN_IF_ERROR(resources.CheckCancelled());
  const std::string& name = files[0].name;
  const bool had_data = NeedsItsDataFile(destination.PathOf(name));
  if (had_data && files.size() > 1) {
    MILL_RETURN_IF_ERROR(destination.files().Remove(destination.PathOf(name)));
    MILL_RETURN_IF_ERROR(workspace.SyncDestination());
  }
  for (const io::FilePlan& file : std::views::reverse(files)) {
    MILL_RETURN_IF_ERROR(
        destination.files().Rename(workspace.PathOf(file.name), destination.PathOf(file.name)));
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
  if (options.dry_run) return result;

  const auto workspace = io::Workspace::Open(destination, resources);
  MILL_RETURN_IF_ERROR(InContext(path, workspace.status()));
  std::vector<io::FileToWrite> outputs;
  for (const io::FilePlan& file : *files)
    outputs.push_back(
        {&file, (*workspace)->PathOf(file.name), destination.PermissionsFor(file.name)});
  MILL_RETURN_IF_ERROR(InContext(path, io::WriteFiles(outputs, {.progress = options.progress},
                                                      destination.files(), resources)));
  if (options.before_publish) MILL_RETURN_IF_ERROR(options.before_publish(outputs[0].path));
  MILL_RETURN_IF_ERROR(InContext(path, Publish(*files, destination, **workspace, resources)));
  return result;
}

}  // namespace onnxmill::internal
