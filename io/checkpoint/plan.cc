// FlatBuffers builds the tables alone. Its offsets point forward, so the values of the tensors can
// follow the tables as pieces of their own, and stream like any other weight.

#include "io/checkpoint/plan.h"

#include <cstring>

#include "flatbuffers/flatbuffers.h"
#include "io/checkpoint/format.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal::io {
namespace {

using checkpoint::Entry;
using checkpoint::FieldOf;
using checkpoint::Module;
using checkpoint::Root;
using TableOffset = flatbuffers::Offset<flatbuffers::Table>;

// ONNX Runtime's own threshold, which leaves room for what a training run adds to the file.
constexpr int64_t kMostInlineBytes = int64_t{1800} << 20;
constexpr int64_t kAlignment = 64;

class Planner {
 public:
  Planner(const Checkpoint& checkpoint, const std::string& name, bool is_external)
      : checkpoint_(checkpoint),
        is_external_(is_external),
        file_{name},
        data_{name + kCheckpointDataSuffix} {}

  std::vector<FilePlan> Plan() && {
    const auto trained = AddEntries(checkpoint_.trained);
    const auto frozen = AddEntries(checkpoint_.frozen);
    auto start = builder_.StartTable();
    builder_.AddOffset(FieldOf(Module::kTrained), trained);
    builder_.AddOffset(FieldOf(Module::kFrozen), frozen);
    builder_.AddElement<uint8_t>(FieldOf(Module::kIsNominal), checkpoint_.is_nominal, 0);
    builder_.AddElement<uint8_t>(FieldOf(Module::kHasExternalData), is_external_, 0);
    const TableOffset module = builder_.EndTable(start);
    start = builder_.StartTable();
    builder_.AddElement<int32_t>(FieldOf(Root::kVersion), checkpoint::kVersion, 0);
    builder_.AddOffset(FieldOf(Root::kModule), module);
    builder_.Finish(TableOffset(builder_.EndTable(start)), checkpoint::kIdentifier);
    AppendValues();
    if (is_external_) return {std::move(file_), std::move(data_)};
    return {std::move(file_)};
  }

 private:
  flatbuffers::Offset<flatbuffers::Vector<TableOffset>> AddEntries(
      const std::vector<NamedTensor>& tensors) {
    std::vector<TableOffset> entries;
    for (const auto& [name, tensor] : tensors) entries.push_back(AddEntry(name, tensor));
    return builder_.CreateVector(entries);
  }

  TableOffset AddEntry(const std::string& name, const Tensor& tensor) {
    const auto name_offset = builder_.CreateString(name);
    const auto dims = builder_.CreateVector(checkpoint_.is_nominal ? Dims() : tensor.dims());
    const auto no_bytes = builder_.CreateVector(std::vector<uint8_t>());
    const auto start = builder_.StartTable();
    if (is_external_) {
      data_.size = AlignUp(data_.size, kAlignment);
      builder_.AddElement<int64_t>(FieldOf(Entry::kOffset), data_.size, checkpoint::kNoOffset);
      data_.Append(tensor);
    } else {
      builder_.AddOffset(FieldOf(Entry::kRawData), no_bytes);
      if (!checkpoint_.is_nominal) inline_.push_back({builder_.GetSize(), tensor});
    }
    builder_.AddOffset(FieldOf(Entry::kName), name_offset);
    builder_.AddOffset(FieldOf(Entry::kDims), dims);
    builder_.AddElement<int32_t>(FieldOf(Entry::kType), static_cast<int32_t>(tensor.type()), 0);
    return builder_.EndTable(start);
  }

  // Points each raw_data field at a vector after the tables.
  void AppendValues() {
    std::string tables(reinterpret_cast<const char*>(builder_.GetBufferPointer()),
                       builder_.GetSize());
    file_.size = std::ssize(tables);
    for (const auto& [from_end, tensor] : inline_) {
      const auto length = static_cast<uint32_t>(tensor.byte_size());
      file_.size = AlignUp(file_.size + 4, kAlignment) - 4;
      const int64_t field = std::ssize(tables) - from_end;
      const auto offset = static_cast<uint32_t>(file_.size - field);
      std::memcpy(&tables[field], &offset, sizeof offset);
      file_.Append(std::string(reinterpret_cast<const char*>(&length), sizeof length));
      file_.Append(tensor);
    }
    const int64_t size = std::ssize(tables);
    file_.pieces.insert(file_.pieces.begin(),
                        {0, Tensor::FromBytes(DataType::kUint8, {size}, std::move(tables))});
  }

  struct InlineTensor {
    int64_t field_from_end;  // The builder works from the end of its buffer.
    Tensor tensor;
  };

  const Checkpoint& checkpoint_;
  bool is_external_;
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<InlineTensor> inline_;
  FilePlan file_;
  FilePlan data_;
};

}  // namespace

absl::StatusOr<std::vector<FilePlan>> PlanCheckpoint(const Checkpoint& checkpoint,
                                                     const std::string& name,
                                                     ExternalData external_data) {
  if (external_data == ExternalData::kAlways && !checkpoint.is_nominal)
    return Planner(checkpoint, name, true).Plan();
  std::vector<FilePlan> files = Planner(checkpoint, name, false).Plan();
  const int64_t size = files[0].size;
  if (size < (external_data == ExternalData::kNever ? INT32_MAX : kMostInlineBytes)) return files;
  if (external_data == ExternalData::kAuto) return Planner(checkpoint, name, true).Plan();
  return ModelError("it would take ", FormatByteSize(size),
                    ", and a FlatBuffer holds under 2 GiB; ", "leave out --external-data never");
}

}  // namespace onnxmill::internal::io
