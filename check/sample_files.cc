#include <algorithm>

#include "check/npz.h"
#include "check/sample.h"
#include "io/file_system.h"
#include "toolkit/base/status.h"
#include "toolkit/proto/tensor_proto.h"

namespace onnxmill::internal {
namespace {

std::string InputFile(const std::string& folder, size_t index) {
  return JoinPath(folder, absl::StrCat("input_", index, ".pb"));
}

absl::StatusOr<NamedTensor> ReadTensorFile(const std::string& path) {
  MILL_ASSIGN_OR_RETURN(const std::string bytes, ReadSmallFile(path));
  onnx::TensorProto proto;
  if (!proto.ParseFromString(bytes) || proto.data_type() == onnx::TensorProto::UNDEFINED)
    return ModelError(path, ": it is not a serialized TensorProto");
  absl::StatusOr<StoredTensor> stored = TakeElements(proto);
  MILL_RETURN_IF_ERROR(InContext(path, stored.status()));
  return NamedTensor{proto.name(), stored->tensor};
}

absl::StatusOr<std::vector<NamedTensor>> ReadFolder(const std::string& folder) {
  std::vector<NamedTensor> tensors;
  while (FindFile(InputFile(folder, tensors.size()))) {
    MILL_ASSIGN_OR_RETURN(NamedTensor tensor, ReadTensorFile(InputFile(folder, tensors.size())));
    tensors.push_back(std::move(tensor));
  }
  return tensors;
}

// Whether the names say nothing: they are empty or, as from numpy.savez(file, a, b), just count.
bool GoByPosition(const std::vector<NamedTensor>& tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].name.empty() && tensors[i].name != absl::StrCat("arr_", i)) return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<SampleFiles> SampleFiles::Find(const std::string& path) {
  constexpr char kAdvice[] = "; give a folder of test_data_set_N folders or of .npz files";
  const std::optional<FileInfo> info = FindFile(path);
  if (!info) return ModelError(path, ": no such file or folder", kAdvice);
  SampleFiles files;
  if (!info->is_folder() || FindFile(InputFile(path, 0))) {
    files.paths_ = {path};
    return files;
  }
  MILL_ASSIGN_OR_RETURN(std::vector<std::string> names, ListFolder(path));
  // Shorter names first, so that 2 comes before 10.
  std::ranges::stable_sort(names, {}, &std::string::size);
  for (const std::string& name : names) {
    if (name.starts_with("test_data_set_") || (name.ends_with(".npz") && !name.starts_with('.')))
      files.paths_.push_back(JoinPath(path, name));
  }
  if (files.paths_.empty()) return ModelError(path, ": it holds no samples", kAdvice);
  return files;
}

absl::StatusOr<Sample> SampleFiles::Read(int64_t index, const Model& model) const {
  Sample sample{.label = paths_[index]};
  const std::optional<FileInfo> info = FindFile(sample.label);
  MILL_ASSIGN_OR_RETURN(
      sample.inputs, info && info->is_folder() ? ReadFolder(sample.label) : ReadNpz(sample.label));
  const std::vector<const Value*> required = RequiredInputs(model);
  if (GoByPosition(sample.inputs) && sample.inputs.size() == required.size()) {
    for (size_t i = 0; i < required.size(); ++i) sample.inputs[i].name = required[i]->name();
  }
  return sample;
}

absl::Status WriteSample(const Sample& sample, const std::string& folder) {
  MILL_RETURN_IF_ERROR(MakeFolders(folder).status());
  for (size_t i = 0; i < sample.inputs.size(); ++i) {
    onnx::TensorProto proto;
    proto.set_name(sample.inputs[i].name);
    MILL_RETURN_IF_ERROR(PutElements(sample.inputs[i].tensor, /*typed_fields=*/false, proto));
    MILL_RETURN_IF_ERROR(WriteSmallFile(InputFile(folder, i), proto.SerializeAsString()));
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
