#include "runtime/spill_store.h"

#include <algorithm>

#include "io/file_system.h"
#include "io/temporary_folder.h"
#include "toolkit/base/byte_source.h"
#include "toolkit/base/scratch.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

class SpillStore::Overflow : public ByteSource {
 public:
  absl::Status Open(const std::string& temp_dir) {
    MILL_ASSIGN_OR_RETURN(folder_, TemporaryFolder::Make(temp_dir));
    MILL_ASSIGN_OR_RETURN(writer_, RealFileSystem().Create(name()));
    MILL_ASSIGN_OR_RETURN(reader_, RealFileSystem().Open(name()));
    return absl::OkStatus();
  }

  absl::Status Append(std::string_view bytes) {
    return writer_->WriteAt(std::exchange(size_, size_ + std::ssize(bytes)), bytes);
  }

  std::string name() const override { return JoinPath(folder_->path(), "outputs"); }
  int64_t size() const override { return size_; }
  absl::Status ReadAt(int64_t offset, int64_t count, void* out) const override {
    return reader_->ReadAt(offset, count, out);
  }

 private:
  std::unique_ptr<TemporaryFolder> folder_;
  std::unique_ptr<File> writer_;
  std::unique_ptr<File> reader_;
  int64_t size_ = 0;
};

bool SpillStore::TakesInMemory(int64_t bytes) {
  if (bytes > memory_left_) return false;
  memory_left_ -= bytes;
  return true;
}

absl::StatusOr<ByteRange> SpillStore::Spill(int64_t bytes, Reader read) {
  constexpr int64_t kBytesAtOnce = 256 << 10;
  if (!overflow_) {
    auto overflow = std::make_shared<Overflow>();
    MILL_RETURN_IF_ERROR(overflow->Open(temp_dir_));
    overflow_ = std::move(overflow);
  }
  ByteRange range{overflow_, overflow_->size()};
  const Scratch buffer(kBytesAtOnce);
  for (int64_t done = 0; done < bytes; done += kBytesAtOnce) {
    const int64_t count = std::min(kBytesAtOnce, bytes - done);
    MILL_RETURN_IF_ERROR(read(done, count, buffer.data<char>()));
    MILL_RETURN_IF_ERROR(overflow_->Append({buffer.data<char>(), static_cast<size_t>(count)}));
  }
  return range;
}

absl::StatusOr<Tensor> SpillStore::Receive(DataType type, Dims dims, Reader read) {
  const int64_t size = PackedBytes(type, ElementCount(dims));
  if (TakesInMemory(size)) {
    std::string bytes(size, '\0');
    MILL_RETURN_IF_ERROR(read(0, size, bytes.data()));
    return Tensor::FromBytes(type, std::move(dims), std::move(bytes));
  }
  MILL_ASSIGN_OR_RETURN(ByteRange range, Spill(size, read));
  return Tensor::FromRange(type, std::move(dims), std::move(range), size);
}

absl::Status SpillStore::Keep(Tensor& tensor) {
  const ByteSource* source = tensor.range() ? tensor.range()->source.get() : nullptr;
  const bool is_in_another = source != overflow_.get() && dynamic_cast<const Overflow*>(source);
  if (!is_in_another && (!tensor.buffer() || TakesInMemory(tensor.byte_size())))
    return absl::OkStatus();
  const auto read = [&](int64_t offset, int64_t count, char* out) {
    return tensor.ReadBytes(offset, count, out);
  };
  MILL_ASSIGN_OR_RETURN(ByteRange range, Spill(tensor.byte_size(), read));
  tensor = Tensor::FromRange(tensor.type(), tensor.dims(), std::move(range), tensor.byte_size());
  return absl::OkStatus();
}

absl::Status SpillStore::Keep(Outputs& outputs) {
  for (std::vector<Tensor>& output : outputs) {
    for (Tensor& tensor : output) MILL_RETURN_IF_ERROR(Keep(tensor));
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
