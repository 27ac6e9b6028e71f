#include "api/jobs/folder/samples.h"

#include "io/file_system.h"

namespace onnxmill::internal {
namespace {

void Narrow(std::string_view flag, const std::vector<std::string>& subfolders, std::string& path,
            Options& options) {
  if (path.empty()) return;
  for (const std::string& subfolder : subfolders) {
    if (!IsFolder(JoinPath(path, subfolder))) continue;
    path = JoinPath(path, subfolder);
    // The cache goes by the settings.
    for (auto& [name, value] : options.settings) {
      if (name == flag) value = path;
    }
    return;
  }
}

}  // namespace

Options WithOwnSamples(Options options, const std::string& relative, const std::string& name) {
  const std::string stem = name.substr(0, name.rfind('.'));
  std::vector<std::string> subfolders;
  if (relative != ".") subfolders = {JoinPath(relative, stem), relative};
  if (!stem.empty()) subfolders.push_back(stem);
  Narrow("data", subfolders, options.check.verify.data, options);
  Narrow("calibration", subfolders, options.check.calibration, options);
  return options;
}

}  // namespace onnxmill::internal
