#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/functional/function_ref.h"
#include "io/file_system.h"

namespace onnxmill::internal {

// Paths relative to a folder. With "a/b" it also holds "a".
using NameSet = absl::btree_set<std::string>;

// What is in a folder, and which of its files the models there need. The folder need not exist.
//
// A model may have any name, so the second question takes opening every file. The answers are found
// on first use and then kept, which lets n saves into one folder open each file once, not n times.
class FolderSurvey {
 public:
  FolderSurvey(std::string folder, FileSystem& files) : folder_(std::move(folder)), files_(files) {}

  // The names in the folder. Those of files that were removed since may be among them.
  std::vector<std::string> NamesStartingWith(std::string_view prefix);
  // The names that some model needs, whether or not those files exist.
  std::vector<std::string> NeededStartingWith(std::string_view prefix);
  const NameSet& ModelsThatNeed(const std::string& name);

  // Adds the names by which `path`, and what it links to, are known in the folder.
  void AddNamesOf(const std::string& path, NameSet& names);

  void Forget();
  // Forgets if an entry was added, replaced or removed, other than through Change. It goes by the
  // folder's modification time.
  void ForgetIfChanged();
  // Runs `change`, which adds, replaces or removes the entry `name`, and keeps all other answers.
  absl::Status Change(const std::string& name, absl::FunctionRef<absl::Status()> change);

 private:
  void List();
  void ReadModels();

  std::string folder_;
  FileSystem& files_;
  std::string real_folder_;  // Empty until the folder is seen to exist.

  bool is_listed_ = false;
  std::optional<FileInfo> version_;  // Of the folder that the answers are true of.
  NameSet names_;
  NameSet unread_;
  absl::btree_map<std::string, NameSet> needs_of_model_;
  absl::btree_map<std::string, NameSet> models_that_need_;
};

// The paths of the data files and the sidecar of the model at `path`. None if no model can be read
// there.
std::vector<std::string> CompanionsOf(const std::string& path,
                                      FileSystem& files = RealFileSystem());

}  // namespace onnxmill::internal
