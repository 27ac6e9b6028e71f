#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "check/samples/npy.h"
#include "check/samples/npz.h"
#include "check/samples/prompt.h"
#include "check/samples/sample.h"
#include "io/file_system.h"
#include "toolkit/base/status.h"
#include "toolkit/proto/tensor_proto.h"

namespace onnxmill::internal {
namespace {

constexpr std::string_view kDataSetPrefix = "test_data_set_";

bool HasEnding(std::string_view name, std::string_view ending) {
  return !name.starts_with('.') && absl::EndsWithIgnoreCase(name, ending);
}

// The name that numpy.savez(file, a, b) gives to the array at `index`.
std::string PositionalName(size_t index) { return absl::StrCat("arr_", index); }

std::string InputStem(size_t index) { return absl::StrCat("input_", index); }

// The paths of a folder's files with that ending, by their names without it.
absl::StatusOr<std::map<std::string, std::string>> FilesByStem(const std::string& folder,
                                                               std::string_view ending) {
  MILL_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(folder));
  std::map<std::string, std::string> paths;
  for (const std::string& name : names) {
    if (HasEnding(name, ending))
      paths[name.substr(0, name.size() - ending.size())] = JoinPath(folder, name);
  }
  return paths;
}

UnreadArray NpyFile(std::string name, const std::string& path) {
  return {std::move(name), [path]() -> absl::StatusOr<Tensor> {
            MILL_ASSIGN_OR_RETURN(std::string bytes, ReadSmallFile(path));
            absl::StatusOr<Tensor> array = ParseNpy(std::move(bytes));
            MILL_RETURN_IF_ERROR(InContext(path, array.status()));
            return array;
          }};
}

// Its name is inside it, so it is read at once.
absl::StatusOr<UnreadArray> TensorFile(const std::string& path, size_t index) {
  MILL_ASSIGN_OR_RETURN(const std::string bytes, ReadSmallFile(path));
  onnx::TensorProto proto;
  if (!proto.ParseFromString(bytes) || proto.data_type() == onnx::TensorProto::UNDEFINED)
    return ModelError(path, ": it is not a serialized TensorProto");
  absl::StatusOr<StoredTensor> stored = TakeElements(proto);
  MILL_RETURN_IF_ERROR(InContext(path, stored.status()));
  return UnreadArray{proto.name().empty() ? PositionalName(index) : proto.name(),
                     [tensor = stored->tensor] { return tensor; }};
}

// A test_data_set_N folder has input_I.pb files, or else a NAME.npy for each input.
struct DataSet {
  std::vector<std::string> protos;
  std::map<std::string, std::string> npy_files;  // By input.
};

absl::StatusOr<DataSet> FindDataSet(const std::string& folder) {
  DataSet set;
  MILL_ASSIGN_OR_RETURN(const auto protos, FilesByStem(folder, ".pb"));
  for (size_t i = 0; protos.contains(InputStem(i)); ++i)
    set.protos.push_back(protos.at(InputStem(i)));
  if (set.protos.empty()) {
    MILL_ASSIGN_OR_RETURN(set.npy_files, FilesByStem(folder, ".npy"));
  }
  return set;
}

absl::StatusOr<std::vector<UnreadArray>> ListDataSet(const std::string& folder) {
  MILL_ASSIGN_OR_RETURN(const DataSet set, FindDataSet(folder));
  std::vector<UnreadArray> arrays;
  for (size_t i = 0; i < set.protos.size(); ++i) {
    MILL_ASSIGN_OR_RETURN(arrays.emplace_back(), TensorFile(set.protos[i], i));
  }
  for (const auto& [name, path] : set.npy_files) arrays.push_back(NpyFile(name, path));
  return arrays;
}

absl::StatusOr<std::vector<UnreadArray>> ListArrays(const std::string& path, size_t input_count) {
  if (IsFolder(path)) return ListDataSet(path);
  if (!absl::EndsWithIgnoreCase(path, ".npy")) return ListNpz(path);
  if (input_count != 1) {
    return ModelError(path, ": it holds one array, and the model has ", input_count,
                      " inputs; use numpy.savez, or put a NAME.npy for each input into a folder ",
                      kDataSetPrefix, "0");
  }
  return std::vector{NpyFile(PositionalName(0), path)};
}

// A required input that no array is named after takes the nameless one at its own position.
void NameByPosition(const std::vector<const Value*>& required, std::vector<UnreadArray>& arrays) {
  absl::flat_hash_map<std::string, UnreadArray*> by_name;
  for (UnreadArray& array : arrays) by_name[array.name] = &array;
  for (size_t i = 0; i < required.size(); ++i) {
    const auto nameless = by_name.find(PositionalName(i));
    if (nameless != by_name.end() && !by_name.contains(required[i]->name()))
      nameless->second->name = required[i]->name();
  }
}

}  // namespace

absl::StatusOr<SampleFiles> SampleFiles::Find(const std::string& path) {
  constexpr char kAdvice[] = "; give a folder of .npz files, .npy files or test_data_set_N folders";
  const std::optional<FileInfo> info = FindFile(path);
  if (!info) return ModelError(path, ": no such file or folder", kAdvice);
  SampleFiles files;
  files.paths_ = {path};
  if (!info->is_folder()) return files;
  MILL_ASSIGN_OR_RETURN(const auto protos, FilesByStem(path, ".pb"));
  if (protos.contains(InputStem(0))) return files;

  MILL_ASSIGN_OR_RETURN(std::vector<std::string> names, ListFolder(path));
  // Shorter names first, so that 2 comes before 10.
  std::ranges::stable_sort(names, {}, &std::string::size);
  std::vector<std::string> samples, npy_files;
  for (const std::string& name : names) {
    if (name.starts_with(kDataSetPrefix) || HasEnding(name, ".npz")) {
      samples.push_back(JoinPath(path, name));
    } else if (HasEnding(name, ".npy")) {
      npy_files.push_back(JoinPath(path, name));
    }
  }
  if (samples.empty() && npy_files.empty())
    return ModelError(path, ": it holds no samples", kAdvice);
  // Beside other samples, an .npy file is something else, such as their labels.
  if (!samples.empty()) {
    files.paths_ = std::move(samples);
  } else if (!NameOf(path.substr(0, path.find_last_not_of('/') + 1)).starts_with(kDataSetPrefix)) {
    files.paths_ = std::move(npy_files);
  }
  return files;
}

std::vector<std::string> SampleFiles::Files() const {
  std::vector<std::string> files;
  for (const std::string& path : paths_) {
    const absl::StatusOr<DataSet> set = FindDataSet(path);
    if (!set.ok()) {
      files.push_back(path);
      continue;
    }
    files.insert(files.end(), set->protos.begin(), set->protos.end());
    for (const auto& [name, file] : set->npy_files) files.push_back(file);
  }
  return files;
}

absl::StatusOr<Sample> SampleFiles::Read(int64_t index, const Model& model) const {
  Sample sample{.label = paths_[index]};
  const std::vector<const Value*> required = RequiredInputs(model);
  MILL_ASSIGN_OR_RETURN(std::vector<UnreadArray> arrays, ListArrays(sample.label, required.size()));
  NameByPosition(required, arrays);
  absl::flat_hash_set<std::string_view> inputs;
  for (const Value* input : model.graph().inputs()) inputs.insert(input->name());
  for (const UnreadArray& array : arrays) {
    if (inputs.contains(array.name)) {
      MILL_ASSIGN_OR_RETURN(Tensor tensor, array.read());
      sample.inputs.push_back({array.name, std::move(tensor)});
    } else {
      sample.unused.push_back(array.name);
    }
  }
  CompletePrompt(model, sample);
  return sample;
}

absl::Status WriteSample(const Sample& sample, const std::string& folder) {
  MILL_RETURN_IF_ERROR(MakeFolders(folder).status());
  for (size_t i = 0; i < sample.inputs.size(); ++i) {
    onnx::TensorProto proto;
    proto.set_name(sample.inputs[i].name);
    MILL_RETURN_IF_ERROR(PutElements(sample.inputs[i].tensor, /*typed_fields=*/false, proto));
    MILL_RETURN_IF_ERROR(
        WriteSmallFile(JoinPath(folder, InputStem(i) + ".pb"), proto.SerializeAsString()));
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
