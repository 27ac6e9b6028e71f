// `inspect` for a folder of models.

#include "io/folder.h"

#include "api/jobs/inspect/inspect.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {

absl::StatusOr<Rendering> InspectFolder(const std::string& top, const Options& options) {
  MILL_ASSIGN_OR_RETURN(ModelTree tree, ListModelTree(top, /*skip=*/""));
  Rendering all{.warnings = std::move(tree.warnings)};
  Json models = Json::Array();
  for (const FolderContents& folder : tree.folders) {
    for (const std::string& name : folder.models) {
      const std::string path = JoinPath(folder.path, name);
      MILL_ASSIGN_OR_RETURN(const Rendering one, InspectFile(JoinPath(top, path), options));
      MILL_ASSIGN_OR_RETURN(Json json, Json::Parse(one.json));
      models.Push(std::move(json).Set("path", path));
      absl::StrAppend(&all.text, all.text.empty() ? "" : "\n", Printable(path), "\n", one.text);
      all.warnings.insert(all.warnings.end(), one.warnings.begin(), one.warnings.end());
    }
  }
  if (all.text.empty()) return ModelError(top, ": the folder holds no .onnx file");
  all.json = Json::Object()
                 .Set("models", std::move(models))
                 .Set("warnings", ArrayOf(all.warnings))
                 .ToString();
  return all;
}

}  // namespace onnxmill::internal
