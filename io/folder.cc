#include "io/folder.h"

#include <algorithm>

#include "absl/container/btree_set.h"
#include "io/endings.h"
#include "io/folder_survey.h"
#include "io/plan/data_files.h"
#include "io/read/external_data.h"
#include "io/wire/sources.h"
#include "io/write/file_writer.h"
#include "io/write/workspace.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

bool IsHousekeeping(const std::string& name) {
  return name == ".git" || name == ".cache" || name.starts_with(io::kWorkingPrefix);
}

class TreeLister {
 public:
  TreeLister(const std::string& top, const std::string& skip, FileSystem& files)
      : top_(top), skip_(FindFile(skip, files)), files_(files) {}

  absl::StatusOr<ModelTree> List() && {
    MILL_ASSIGN_OR_RETURN(real_top_, files_.RealPath(top_));
    MILL_RETURN_IF_ERROR(Enter("."));
    for (FolderContents& folder : tree_.folders) {
      std::erase_if(folder.others,
                    [&](const std::string& name) { return !IsCopied(folder, name); });
    }
    for (FolderContents& folder : tree_.folders) {
      std::erase_if(folder.others, [&](const std::string& name) {
        return LosesItsData(PathOf(folder.path, name));
      });
    }
    std::erase_if(tree_.folders,
                  [](const auto& it) { return it.models.empty() && it.others.empty(); });
    std::ranges::sort(tree_.folders, {}, &FolderContents::path);
    return std::move(tree_);
  }

 private:
  std::string PathOf(const std::string& folder, const std::string& name) const {
    return JoinPath(top_, JoinPath(folder, name));
  }

  absl::Status Enter(const std::string& folder) {
    FolderContents contents{.path = folder};
    MILL_ASSIGN_OR_RETURN(const auto names, files_.List(PathOf(folder, "")));
    for (const std::string& name : names) {
      const std::string path = PathOf(folder, name);
      MILL_ASSIGN_OR_RETURN(const auto info, files_.Stat(path, FileSystem::Links::kDontFollow));
      if (!info || IsHousekeeping(name)) continue;
      if (info->is_folder()) {
        if (!skip_ || info->id != skip_->id) MILL_RETURN_IF_ERROR(Enter(JoinPath(folder, name)));
      } else if (IsBinaryPath(name) && !name.starts_with("._")) {
        contents.models.push_back(name);
        // A model that can't be read is reported when its turn comes.
        for (const std::string& file : CompanionsOf(path, files_)) {
          if (const auto data = FindFile(file, files_)) model_files_.insert(data->id);
        }
      } else {
        contents.others.push_back(name);
      }
    }
    tree_.folders.push_back(std::move(contents));
    return absl::OkStatus();
  }

  bool IsCopied(const FolderContents& folder, const std::string& name) {
    const std::string path = PathOf(folder.path, name);
    const auto info = FindFile(path, files_);
    if (info && model_files_.contains(info->id)) return false;
    std::string_view problem;
    if (!info || !info->is_regular()) {
      problem = "it is not a regular file, or a link to one";
    } else if (!io::BelongsToFolder(files_.RealPath(path).value_or(""), real_top_)) {
      problem = "it is a link that leaves the folder";
    } else if (std::ranges::binary_search(folder.models, io::StemOfCompanion(name),
                                          std::less<>())) {
      problem = "it is named like a model's data, but that model does not use it";
    } else {
      copied_.insert(info->id);
      return true;
    }
    Warn(path, problem);
    return false;
  }

  // In the output, a copy such as "model.bak" would find the new model's data under the old name.
  bool LosesItsData(const std::string& path) {
    for (const std::string& file : CompanionsOf(path, files_)) {
      if (const auto data = FindFile(file, files_); data && copied_.contains(data->id)) continue;
      Warn(path, absl::StrCat("it is a model that needs '", file, "', which is not copied"));
      return true;
    }
    return false;
  }

  void Warn(const std::string& path, std::string_view problem) {
    tree_.warnings.push_back(absl::StrCat("'", path, "' is not copied: ", problem));
  }

  const std::string& top_;
  std::string real_top_;
  std::optional<FileInfo> skip_;
  FileSystem& files_;
  absl::btree_set<FileId> model_files_;
  absl::btree_set<FileId> copied_;
  ModelTree tree_;
};

}  // namespace

absl::StatusOr<ModelTree> ListModelTree(const std::string& top, const std::string& skip,
                                        FileSystem& files) {
  return TreeLister(top, skip, files).List();
}

absl::Status CopyFiles(const std::string& from_folder, const std::vector<std::string>& names,
                       const std::string& to_folder, Resources& resources, FileSystem& files) {
  if (names.empty()) return absl::OkStatus();
  const std::vector<SourceFile> no_inputs;
  const io::Destination destination(to_folder, names, no_inputs, files);
  MILL_ASSIGN_OR_RETURN(const auto workspace, io::Workspace::Open(destination, resources));
  std::vector<io::FilePlan> plans(names.size());
  std::vector<io::FileToWrite> outputs;
  for (size_t i = 0; i < names.size(); ++i) {
    MILL_ASSIGN_OR_RETURN(
        const auto source,
        io::InputFile::Open(JoinPath(from_folder, names[i]), io::InputFile::Keep::kIfFew, files));
    plans[i].Append({source, 0}, source->size());
    outputs.push_back({&plans[i], workspace->PathOf(names[i]), source->info().permissions | 0200});
  }
  MILL_RETURN_IF_ERROR(io::WriteFiles(outputs, {}, files, resources));
  MILL_RETURN_IF_ERROR(workspace->LockDestination(resources));
  // Only now can no other save change what the models there need.
  for (const std::string& name : names) {
    if (destination.IsNeededByOthers(name)) {
      return IoError("can't copy '", JoinPath(from_folder, name), "': a model keeps its data in '",
                     destination.PathOf(name), "'; choose another output folder");
    }
    MILL_RETURN_IF_ERROR(workspace->MoveOut(name, name));
  }
  MILL_RETURN_IF_ERROR(workspace->SyncDestination());
  return workspace->Close({});
}

}  // namespace onnxmill::internal
