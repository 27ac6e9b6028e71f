#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "io/file_system.h"
#include "io/folder_survey.h"
#include "io/source_file.h"

namespace onnxmill::internal::io {

// Our working files and folders start with this, and no output may.
inline constexpr std::string_view kWorkingPrefix = ".onnxmill-";

// The folder that a save goes to: which of its files are the old output's, and which ones other
// models need. It only looks, and the folder need not exist.
class Destination {
 public:
  // `shared` is a survey of `folder` that outlives this save, or null.
  Destination(std::string folder, std::vector<std::string> model_names,
              const std::vector<SourceFile>& inputs, FileSystem& files,
              FolderSurvey* shared = nullptr);

  const std::string& folder() const { return folder_; }
  const std::vector<std::string>& model_names() const { return model_names_; }
  FileSystem& files() const { return files_; }
  FolderSurvey& survey() const { return survey_; }
  std::string PathOf(std::string_view name) const { return JoinPath(folder_, name); }

  // Counts the data files of SaveOptions::for_browser among ours.
  void TakeBrowserNames() { takes_browser_names_ = true; }

  // Makes the answers below take in what other processes have done to the folder.
  void Refresh() const;

  // Fails if a model's path is taken by a folder, a device, or an input's data.
  absl::Status CheckModelPaths() const;
  // A stem for the names of data files and sidecars: `wanted`, or that with a number if an input or
  // a neighbouring model needs a file of that stem.
  std::string ChooseStem(std::string_view wanted, std::vector<std::string>& warnings);

  // What the models that are now under these names need.
  absl::StatusOr<NameSet> NeededBy(const std::vector<std::string>& model_names) const;
  // Whether an input or a model here needs the file, apart from the models being replaced.
  bool IsNeededByOthers(const std::string& name) const;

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
  const NameSet& NeededByInputs() const;
  std::string_view StemOf(std::string_view name) const;
  // Whether we would give `name` to a companion of the stem `wanted`, or of that with a number.
  bool IsCompanionName(std::string_view name, std::string_view wanted) const;
  std::string PrefixOfCompanions(const std::string& stem) const;
  NameSet TakenStems(const std::string& usual) const;
  bool IsReplaced(const std::string& model_path) const;
  NameSet PresentCompanions() const;

  std::string folder_;
  std::vector<std::string> model_names_;
  NameSet replaced_;  // The same names, sorted.
  const std::vector<SourceFile>& inputs_;
  FileSystem& files_;
  std::unique_ptr<FolderSurvey> own_survey_;
  FolderSurvey& survey_;
  mutable std::optional<NameSet> needed_by_inputs_;
  std::vector<std::string> wanted_stems_;
  bool takes_browser_names_ = false;
};

}  // namespace onnxmill::internal::io
