#include "api/jobs/job_files.h"

#include <algorithm>
#include <map>

#include "absl/strings/strip.h"
#include "check/samples/sample.h"
#include "io/checkpoint/checkpoint.h"
#include "io/endings.h"
#include "io/folder_survey.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

std::string TargetOf(const std::string& path);

// The absolute path of the folder entry, which is what a write replaces. It need not exist.
std::string EntryOf(const std::string& path) {
  const std::string folder = TargetOf(FolderOf(path));
  const std::string name = NameOf(path);
  return name == "." ? folder : name == ".." ? FolderOf(folder) : JoinPath(folder, name);
}

// The same, but with a link in the last place followed too.
std::string TargetOf(const std::string& path) {
  if (const auto real = RealFileSystem().RealPath(path); real.ok()) return *real;
  if (path == FolderOf(path)) return path;
  const std::string entry = EntryOf(path);
  return RealFileSystem().RealPath(entry).value_or(entry);
}

// Two paths that stand for one file have one of these in common. The last is for hard links.
std::vector<std::string> KeysOf(const std::string& path) {
  std::vector<std::string> keys = {EntryOf(path), TargetOf(path)};
  if (const auto info = FindFile(keys[0]))
    keys.push_back(absl::StrCat(info->id.device, ":", info->id.inode));
  return keys;
}

// The files of the job so far, each with the words for it.
class Claims {
 public:
  void Add(const std::string& path, std::string_view role) {
    for (std::string& key : KeysOf(path))
      described_.try_emplace(std::move(key), absl::StrCat(role, ", '", path, "'"));
  }

  // An output also takes the names of the folders that will be made for it.
  void AddOutput(const std::string& path, std::string_view role) {
    Add(path, role);
    written_.insert(EntryOf(path));
    for (const std::string& folder : MissingFolders(path))
      described_.try_emplace(folder, absl::StrCat("the folder of ", role, ", '", path, "'"));
  }

  absl::Status CheckFree(std::string_view flag, const std::string& path,
                         std::vector<std::string> keys) const {
    for (std::string& folder : MissingFolders(path)) {
      if (written_.contains(folder)) keys.push_back(std::move(folder));
    }
    for (const std::string& key : keys) {
      if (const auto found = described_.find(key); found != described_.end())
        return UsageError(flag, " ", path, ": it would replace ", found->second,
                          "; choose another path");
    }
    return absl::OkStatus();
  }

 private:
  static std::vector<std::string> MissingFolders(const std::string& path) {
    std::vector<std::string> folders;
    for (std::string folder = FolderOf(EntryOf(path));
         !FindFile(folder) && folder != FolderOf(folder); folder = FolderOf(folder)) {
      folders.push_back(folder);
    }
    return folders;
  }

  std::map<std::string, std::string> described_;
  std::set<std::string> written_;
};

// A dump's path is the prefix, a number of three digits or more, a dash and the name of a pass.
bool IsDump(std::string_view path, std::string_view prefix) {
  if (!absl::ConsumePrefix(&path, prefix) || !IsTextPath(path)) return false;
  const size_t digits = path.find_first_not_of("0123456789");
  return digits >= 3 && path[digits] == '-';
}

}  // namespace

JobFiles::JobFiles(const Options& options) : options_(options) { AddInputsOf(options); }

void JobFiles::AddInput(std::string path, std::string role) {
  if (!path.empty()) inputs_.push_back({std::move(path), std::move(role)});
}

void JobFiles::AddModel(std::string path) {
  AddInput(path, "an input");
  models_.push_back(std::move(path));
}

void JobFiles::AddModel(const LoadedModel& loaded) {
  for (const SourceFile& file : loaded.files)
    AddInput(file.path, file.role == SourceFile::Role::kModel ? "an input" : "an input's data");
}

void JobFiles::AddInputsOf(const Options& options) {
  for (const std::string& path : {options.check.verify.data, options.check.calibration}) {
    if (path.empty() || !samples_.insert(path).second) continue;
    // The job has the better words for samples that can't be found.
    const absl::StatusOr<SampleFiles> samples = SampleFiles::Find(path);
    for (std::string& file : samples.ok() ? samples->Files() : std::vector{path})
      AddInput(std::move(file), "a sample");
  }
  if (!options.checkpoint.empty()) {
    AddInput(options.checkpoint, "the checkpoint");
    AddInput(options.checkpoint + kCheckpointDataSuffix, "the checkpoint's data");
  }
  AddInput(options.check.runtime.library, "the runtime's library");
  for (const std::string& path : options.check.runtime.custom_ops)
    AddInput(path, "a library of operators");
}

void JobFiles::AddOutput(std::string path, std::string source) {
  if (!path.empty()) outputs_.push_back({std::move(path), std::move(source)});
}

absl::Status JobFiles::Check() const {
  const ZooOptions& zoo = options_.check.zoo;
  Claims claims;
  for (const auto& [path, role] : inputs_) claims.Add(path, role);
  // A save replaces a link rather than follow it, so only the entry counts.
  for (const auto& [path, source] : outputs_) {
    const std::string entry = EntryOf(path);
    if (entry != EntryOf(source) && entry != TargetOf(source))
      MILL_RETURN_IF_ERROR(claims.CheckFree("-o", path, {entry}));
  }
  MILL_RETURN_IF_ERROR(CheckDebugFiles());
  if (options_.reports.empty() && !zoo.update_baseline) return absl::OkStatus();

  // The saver looks after the data files by itself, so only now must the models be read.
  for (const std::string& model : models_) {
    for (const std::string& path : CompanionsOf(model)) claims.Add(path, "an input's data");
  }
  for (const Output& output : outputs_) claims.AddOutput(output.path, "an output");
  if (zoo.update_baseline)
    MILL_RETURN_IF_ERROR(claims.CheckFree("--baseline", zoo.baseline, KeysOf(zoo.baseline)));
  if (!zoo.baseline.empty()) claims.AddOutput(zoo.baseline, "the baseline");
  for (const std::string& path : options_.reports)
    MILL_RETURN_IF_ERROR(claims.CheckFree("--report", path, KeysOf(path)));

  if (zoo.update_baseline)
    MILL_RETURN_IF_ERROR(InContext("--baseline", CheckWritable(zoo.baseline)));
  for (const std::string& path : options_.reports)
    MILL_RETURN_IF_ERROR(InContext("--report", CheckWritable(path)));
  return absl::OkStatus();
}

// The names of dumps and reproducers are not known in advance, but their patterns are. A job on
// several models checks them for each in turn.
absl::Status JobFiles::CheckDebugFiles() const {
  if (outputs_.size() != 1) return absl::OkStatus();
  const std::string& output = outputs_[0].path;
  std::string dumps;
  if (!options_.dump_dir.empty()) {
    dumps = EntryOf(JoinPath(options_.dump_dir, options_.dump_prefix + "0"));
    dumps.pop_back();
  }
  const bool may_reproduce =
      options_.check.writes_reproducer && !options_.save.dry_run &&
      options_.check.policy.value_or(CheckOptions::Policy::kOff) != CheckOptions::Policy::kOff;
  const std::string reproducer = may_reproduce ? JoinPath(TargetOf(output + ".repro"), "") : "";
  if (dumps.empty() && reproducer.empty()) return absl::OkStatus();

  std::vector<Input> files = inputs_;
  files.push_back({output, "the output"});
  for (const auto& [path, role] : files) {
    for (const std::string& key : KeysOf(path)) {
      if (!dumps.empty() && IsDump(key, dumps)) {
        return UsageError("--dump-dir ", options_.dump_dir, ": a dump could replace ", role, ", '",
                          path, "'; choose another folder or --dump-prefix");
      }
      if (!reproducer.empty() && key.starts_with(reproducer)) {
        return UsageError("-o ", output, ": its reproducer could replace ", role, ", '", path,
                          "'; choose another path");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
