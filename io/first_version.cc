// A plain, in-memory version of this package's interface, until the streaming one replaces it.

#include "io/load.h"
#include "io/save.h"
#include "io/stage.h"
#include "io/text.h"
#include "onnx/defs/parser.h"
#include "onnx/defs/printer.h"
#include "toolkit/base/status.h"
#include "toolkit/proto/from_proto.h"
#include "toolkit/proto/to_proto.h"

namespace onnxmill {

absl::StatusOr<std::unique_ptr<Model>> ParseModelText(std::string_view text) {
  onnx::ModelProto proto;
  const std::string terminated(text);
  const auto status = onnx::OnnxParser::Parse(proto, terminated.c_str());
  if (!status.IsOK()) return ModelError(status.ErrorMessage());
  return ModelFromProto(proto);
}

absl::StatusOr<std::string> ModelToText(const Model& model, bool /*with_weights*/) {
  onnx::ModelProto proto;
  MILL_RETURN_IF_ERROR(ModelToProto(model, proto));
  return onnx::ProtoToString(proto);
}

int64_t LoadedModel::total_bytes() const { return files[0].info.size; }
int64_t SaveResult::total_bytes() const { return files[0].size; }
std::string_view StepName(SaveStep /*step*/) { return ""; }
absl::Status ValidateSaveOptions(const SaveOptions& /*options*/) { return absl::OkStatus(); }

absl::StatusOr<LoadedModel> LoadModel(const std::string& path, const LoadOptions& /*options*/) {
  const auto info = FindFile(path);
  if (!info) return ModelError(path, ": no such file");
  MILL_ASSIGN_OR_RETURN(const std::string bytes, ReadSmallFile(path));
  LoadedModel loaded{.files = {{.path = path, .info = *info}}};
  onnx::ModelProto proto;
  const bool text = path.ends_with(".onnxtxt");
  if (!text && !proto.ParseFromString(bytes)) return ModelError(path, ": not an ONNX model");
  MILL_ASSIGN_OR_RETURN(loaded.model, text ? ParseModelText(bytes) : ModelFromProto(proto));
  return loaded;
}

absl::StatusOr<SaveResult> SaveModel(const Model& model, const std::string& path,
                                     const SaveOptions& /*options*/, Resources& resources) {
  MILL_ASSIGN_OR_RETURN(StagedModel staged, StageModel(model, "", resources));
  if (path.ends_with(".onnxtxt")) {
    MILL_ASSIGN_OR_RETURN(staged.proto, ModelToText(model, true));
  }
  MILL_RETURN_IF_ERROR(WriteSmallFile(path, staged.proto));
  return SaveResult{.files = {{.path = path, .size = std::ssize(staged.proto)}}};
}

absl::StatusOr<StagedModel> StageModel(const Model& model, const std::string& /*temp_dir*/,
                                       Resources& /*resources*/) {
  onnx::ModelProto proto;
  MILL_RETURN_IF_ERROR(ModelToProto(model, proto));
  return StagedModel{.proto = proto.SerializeAsString(), .data_folder = "/"};
}

}  // namespace onnxmill
