#include "api/jobs/folder/outputs.h"

#include <algorithm>

#include "api/jobs/folder/samples.h"
#include "api/jobs/folder/variants.h"
#include "api/jobs/job_files.h"
#include "api/reports/files.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

constexpr std::string_view kOutputMark = ".onnxmill-output";

bool IsInside(const std::string& inner, const std::string& outer) {
  const auto real_inner = RealFileSystem().RealPath(inner);
  const auto real_outer = RealFileSystem().RealPath(outer);
  return real_inner.ok() && real_outer.ok() && real_inner->starts_with(JoinPath(*real_outer, ""));
}

// As when the output is the input's parent, and the input has a subfolder of its own name.
absl::Status CheckNoOverlap(const ModelTree& tree, const std::string& input,
                            const std::string& output) {
  std::vector<FileId> sources;
  for (const FolderContents& folder : tree.folders) {
    if (const auto info = FindFile(Under(input, folder.path))) sources.push_back(info->id);
  }
  std::ranges::sort(sources);
  for (const FolderContents& folder : tree.folders) {
    const std::string target = Under(output, folder.path);
    const std::optional<FileInfo> info = FindFile(target);
    if (!info || IsSameFile(target, Under(input, folder.path))) continue;
    if (std::ranges::binary_search(sources, info->id)) {
      return UsageError("'", target, "' is part of the input and of the output; choose another -o");
    }
  }
  return absl::OkStatus();
}

// The job does not enter its output folder, so it would replace models that it never looked at.
absl::Status CheckOutputInsideInput(const std::string& input, const std::string& output,
                                    const std::vector<std::string>& targets,
                                    std::vector<std::string>& warnings) {
  if (!IsInside(output, input)) return absl::OkStatus();
  const auto taken =
      std::ranges::find_if(targets, [](const auto& path) { return FindFile(path).has_value(); });
  if (taken == targets.end()) return absl::OkStatus();
  if (!FindFile(JoinPath(output, kOutputMark))) {
    return UsageError("-o ", output, ": it would replace '", *taken,
                      "', which is inside the input folder; move that, or choose another -o");
  }
  warnings.push_back(absl::StrCat("'", output, "' is the output of an earlier run, so files such ",
                                  "as '", *taken, "' are replaced, and not taken as input"));
  return absl::OkStatus();
}

}  // namespace

std::string Under(const std::string& top, const std::string& relative) {
  return relative == "." ? top : JoinPath(top, relative);
}

bool IsSameFile(const std::string& a, const std::string& b) {
  const std::optional<FileInfo> first = FindFile(a);
  const std::optional<FileInfo> second = FindFile(b);
  return first && second && first->id == second->id;
}

void LeaveOutOldReports(const std::string& input, const std::vector<std::string>& reports,
                        ModelTree& tree) {
  for (const std::string& report : reports) {
    if (!IsReportOfModels(report)) continue;
    for (FolderContents& folder : tree.folders) {
      if (IsSameFile(Under(input, folder.path), FolderOf(report)))
        std::erase(folder.others, NameOf(report));
    }
  }
}

absl::Status CheckOutputs(const std::string& input, const std::string& output,
                          const Options& options, ModelTree& tree) {
  MILL_RETURN_IF_ERROR(CheckNoOverlap(tree, input, output));
  JobFiles files(options);
  std::vector<std::string> targets;
  for (const FolderContents& folder : tree.folders) {
    const std::string from = Under(input, folder.path);
    for (const std::string& name : folder.models) {
      files.AddModel(JoinPath(from, name));
      files.AddInputsOf(WithOwnSamples(options, folder.path, name));
    }
    for (const std::string& name : folder.others)
      files.AddInput(JoinPath(from, name), "a file of the input folder");
    const auto add_output = [&](const std::string& name, const std::string& source) {
      targets.push_back(JoinPath(Under(output, folder.path), name));
      files.AddOutput(targets.back(), JoinPath(from, source));
    };
    for (const std::string& name : folder.models) {
      for (const std::string& variant : VariantPaths(name, options)) add_output(variant, name);
    }
    for (const std::string& name : folder.others) add_output(name, name);
  }
  MILL_RETURN_IF_ERROR(CheckOutputInsideInput(input, output, targets, tree.warnings));
  return files.Check();
}

absl::Status MarkIfInsideInput(const std::string& input, const std::string& output) {
  if (!IsInside(output, input)) return absl::OkStatus();
  return WriteSmallFile(JoinPath(output, kOutputMark),
                        "This folder is an output of onnxmill, which may replace its files.\n");
}

}  // namespace onnxmill::internal
