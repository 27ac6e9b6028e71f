#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/status/statusor.h"
#include "io/file_system.h"
#include "io/source_file.h"

namespace onnxmill::internal::io {

// Our working files and folders start with this, and no output may.
inline constexpr std::string_view kWorkingPrefix = ".onnxmill-";

// Paths relative to the destination's folder. With "a/b" it also holds "a".
using NameSet = absl::btree_set<std::string>;

// The folder that a save goes to: which of its files are the old output's, and which ones other
// models need. It only looks, and the folder need not exist.
class Destination {
 public:
  Destination(std::string folder, std::vector<std::string> model_names,
              const std::vector<SourceFile>& inputs, FileSystem& files);

  const std::string& folder() const { return folder_; }
  const std::vector<std::string>& model_names() const { return model_names_; }
  FileSystem& files() const { return files_; }
  std::string PathOf(std::string_view name) const { return JoinPath(folder_, name); }

  // Fails if a model's path is taken by a folder, a device, or an input's data.
  absl::Status CheckModelPaths() const;
  // A stem for the names of data files and sidecars: `wanted`, or that with a number if an input or
  // a neighbouring model needs a file of that stem.
  std::string ChooseStem(std::string_view wanted, std::vector<std::string>& warnings);

  // What the models that are now under these names need.
  absl::StatusOr<NameSet> NeededBy(const std::vector<std::string>& model_names) const;
  // What the inputs and the other .onnx files here need, apart from the models being replaced.
  NameSet NeededByOthers() const;

  struct OldFiles {
    // Whether an old model needs a file that one of the new companions replaces.
    bool in_the_way = false;
    // Our data files and sidecars that no model will need after the save.
    std::vector<std::string> stale;
  };
  absl::StatusOr<OldFiles> FindOldFiles(const NameSet& new_companions) const;

  // After the save: the data files of replaced inputs that are still here, though no model needs
  // them. We did not name them, so they are not ours to remove.
  std::vector<std::string> OrphanedInputData() const;

  // Those of the file that `name` replaces, else those of the old model, else -1.
  int PermissionsFor(const std::string& name) const;

 private:
  std::vector<std::string> Names() const;
  void Add(const std::string& path, NameSet& names) const;
  bool IsReplaced(const std::string& model_path) const;
  bool IsCompanionName(std::string_view name) const;

  std::string folder_;
  std::vector<std::string> model_names_;
  const std::vector<SourceFile>& inputs_;
  FileSystem& files_;
  std::string real_folder_;  // Empty if the folder did not exist.
  std::vector<std::string> wanted_stems_;
};

}  // namespace onnxmill::internal::io
