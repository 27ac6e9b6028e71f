// FlatBuffers' own accessors need the whole buffer in memory, so this follows the offsets on disk.

#include "absl/container/flat_hash_set.h"
#include "io/checkpoint/checkpoint.h"
#include "io/checkpoint/format.h"
#include "io/read/foreign_file.h"
#include "io/wire/sources.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

namespace format = io::checkpoint;

// Tables and vectors go by their position in the file, with 0 for one that is absent. The first
// failure sticks, and makes all later reads give nothing.
class FlatFile {
 public:
  struct Vector {
    int64_t start = 0;
    int64_t count = 0;
  };

  explicit FlatFile(const ByteSource& file) : file_(file), allowance_(4 * file.size()) {}
  const absl::Status& status() const { return status_; }

  int64_t Root() { return Follow(0); }

  template <typename T>
  T Scalar(int64_t table, auto slot, T otherwise = {}) {
    const int64_t field = Field(table, format::FieldOf(slot));
    return field ? At<T>(field) : otherwise;
  }

  int64_t Table(int64_t table, auto slot) {
    const int64_t field = Field(table, format::FieldOf(slot));
    return field ? Follow(field) : 0;
  }

  Vector Locate(int64_t table, auto slot, int64_t width) {
    const int64_t position = Table(table, slot);
    if (!position) return {};
    const Vector vector{position + 4, At<uint32_t>(position)};
    return Holds(vector.start, vector.count * width) ? vector : Vector();
  }

  template <typename Sequence>
  Sequence Read(int64_t table, auto slot) {
    constexpr int64_t kWidth = sizeof(typename Sequence::value_type);
    const Vector vector = Locate(table, slot, kWidth);
    Sequence items(vector.count, 0);
    Copy(vector.start, vector.count * kWidth, items.data());
    return items;
  }

  std::vector<int64_t> Tables(int64_t table, auto slot) {
    const Vector vector = Locate(table, slot, 4);
    std::vector<int64_t> tables;
    for (int64_t i = 0; i < vector.count && status_.ok(); ++i)
      tables.push_back(Follow(vector.start + 4 * i));
    return tables;
  }

 private:
  bool Holds(int64_t position, int64_t count) {
    if (position < 0 || position > file_.size() - count || allowance_ < 0)
      status_.Update(
          ModelError("it is truncated or damaged: an offset leads out of the file; copy it again"));
    return status_.ok();
  }

  void Copy(int64_t position, int64_t count, void* out) {
    allowance_ -= count;
    if (count > 0 && Holds(position, count)) status_.Update(file_.ReadAt(position, count, out));
  }

  template <typename T>
  T At(int64_t position) {
    T value = {};
    Copy(position, sizeof value, &value);
    return value;
  }

  int64_t Follow(int64_t position) { return position + At<uint32_t>(position); }

  int64_t Field(int64_t table, uint16_t field) {
    if (!table) return 0;
    const int64_t vtable = table - At<int32_t>(table);
    const uint16_t offset = field < At<uint16_t>(vtable) ? At<uint16_t>(vtable + field) : 0;
    return offset ? table + offset : 0;
  }

  const ByteSource& file_;
  int64_t allowance_;  // Of bytes to read: damaged tables could share their contents without end.
  absl::Status status_;
};

absl::StatusOr<std::shared_ptr<const io::InputFile>> Open(const std::string& path) {
  const std::optional<FileInfo> info = FindFile(path);
  if (info && info->is_folder()) return ModelError("it is a folder; name the checkpoint in it");
  if (!info || !info->is_regular()) return ModelError("there is no file '", path, "'");
  return io::InputFile::Open(path, io::InputFile::Keep::kAlways, RealFileSystem());
}

bool HasIdentifier(const ByteSource& file) {
  char head[8];
  return file.size() >= 8 && file.ReadAt(0, 8, head).ok() &&
         std::string_view(head + 4, 4) == format::kIdentifier;
}

class Reader {
 public:
  explicit Reader(std::shared_ptr<const io::InputFile> file)
      : file_(std::move(file)), flat_(*file_) {}

  absl::StatusOr<Checkpoint> Read() && {
    MILL_RETURN_IF_ERROR(io::RefusePlaceholder(*file_));
    if (!HasIdentifier(*file_))
      return ModelError("it is not a checkpoint of ONNX Runtime's training API");
    const absl::Status status = ReadRoot(flat_.Root());
    MILL_RETURN_IF_ERROR(flat_.status());
    MILL_RETURN_IF_ERROR(status);
    return std::move(checkpoint_);
  }

 private:
  absl::Status ReadRoot(int64_t root) {
    if (const auto version = flat_.Scalar<int32_t>(root, format::Root::kVersion);
        version != format::kVersion && version != 1)
      return ModelError("it is damaged, or of a version that we don't know: ", version);
    const int64_t module = flat_.Table(root, format::Root::kModule);
    if (!module) return ModelError("it is damaged: it holds no parameters");
    checkpoint_.files.push_back({SourceFile::Role::kData, file_->name(), file_->info()});
    checkpoint_.is_nominal = flat_.Scalar<uint8_t>(module, format::Module::kIsNominal);
    if (flat_.Scalar<uint8_t>(module, format::Module::kHasExternalData)) {
      MILL_ASSIGN_OR_RETURN(data_, Open(file_->name() + kCheckpointDataSuffix));
      checkpoint_.files.push_back({SourceFile::Role::kData, data_->name(), data_->info()});
    }
    MILL_RETURN_IF_ERROR(
        ReadEntries(flat_.Tables(module, format::Module::kTrained), checkpoint_.trained));
    MILL_RETURN_IF_ERROR(
        ReadEntries(flat_.Tables(module, format::Module::kFrozen), checkpoint_.frozen));
    for (const int64_t group : flat_.Tables(root, format::Root::kOptimizerGroups)) {
      checkpoint_.optimizer_groups.push_back(
          {flat_.Read<std::string>(group, format::Group::kName),
           flat_.Scalar<int64_t>(group, format::Group::kStep),
           flat_.Scalar<float>(group, format::Group::kLearningRate)});
    }
    ReadProperties(flat_.Table(root, format::Root::kProperties));
    return absl::OkStatus();
  }

  absl::Status ReadEntries(const std::vector<int64_t>& entries, std::vector<NamedTensor>& tensors) {
    for (const int64_t entry : entries) {
      auto name = flat_.Read<std::string>(entry, format::Entry::kName);
      if (name.empty() || !names_.insert(name).second)
        return ModelError("it is damaged: the name '", name, "' is empty or comes twice");
      absl::StatusOr<Tensor> tensor = ReadTensor(entry);
      MILL_RETURN_IF_ERROR(InContext(absl::StrCat("parameter '", name, "'"), tensor.status()));
      tensors.push_back({std::move(name), *std::move(tensor)});
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> ReadTensor(int64_t entry) {
    const auto type = static_cast<DataType>(flat_.Scalar<int32_t>(entry, format::Entry::kType));
    auto dims = flat_.Read<Dims>(entry, format::Entry::kDims);
    const std::optional<int64_t> count = CheckedElementCount(dims);
    if (BitWidth(type) == 0 || !count) return ModelError("its type or its shape is damaged");
    if (checkpoint_.is_nominal) return Tensor::FromBytes(type, {0}, "");
    const int64_t size = PackedBytes(type, *count);
    const auto offset = flat_.Scalar<int64_t>(entry, format::Entry::kOffset, format::kNoOffset);
    if (offset >= 0) {
      if (data_ && offset <= data_->size() - size)
        return Tensor::FromRange(type, std::move(dims), {data_, offset}, size);
      return ModelError("its values lie past the end of '", file_->name(), kCheckpointDataSuffix,
                        "'; copy that again");
    }
    const FlatFile::Vector raw = flat_.Locate(entry, format::Entry::kRawData, 1);
    if (raw.count != size)
      return ModelError("it holds ", raw.count, " bytes, but its shape needs ", size);
    return Tensor::FromRange(type, std::move(dims), {file_, raw.start}, size);
  }

  void ReadProperties(int64_t bag) {
    constexpr auto kValue = format::Property::kValue;
    const auto add = [&](int64_t table, auto value) {
      checkpoint_.properties.emplace_back(flat_.Read<std::string>(table, format::Property::kName),
                                          std::move(value));
    };
    for (const int64_t it : flat_.Tables(bag, format::Bag::kInts))
      add(it, flat_.Scalar<int64_t>(it, kValue));
    for (const int64_t it : flat_.Tables(bag, format::Bag::kFloats))
      add(it, double{flat_.Scalar<float>(it, kValue)});
    for (const int64_t it : flat_.Tables(bag, format::Bag::kStrings))
      add(it, flat_.Read<std::string>(it, kValue));
  }

  std::shared_ptr<const io::InputFile> file_;
  std::shared_ptr<const io::InputFile> data_;
  FlatFile flat_;
  absl::flat_hash_set<std::string> names_;
  Checkpoint checkpoint_;
};

}  // namespace

bool IsCheckpoint(const std::string& path) {
  const auto file = Open(path);
  return file.ok() && HasIdentifier(**file);
}

absl::StatusOr<Checkpoint> LoadCheckpoint(const std::string& path) {
  MILL_ASSIGN_OR_RETURN(auto file, Open(path));
  absl::StatusOr<Checkpoint> checkpoint = Reader(std::move(file)).Read();
  MILL_RETURN_IF_ERROR(InContext(path, checkpoint.status()));
  return checkpoint;
}

}  // namespace onnxmill::internal
