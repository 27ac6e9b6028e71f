#include "check/running/spill_store.h"

#include <algorithm>

#include "io/file_system.h"
#include "toolkit/base/byte_source.h"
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

  absl::Status Append(const Tensor& tensor) {
    constexpr int64_t kBytesAtOnce = 1 << 20;
    if (tensor.buffer()) return Append(*tensor.buffer());
    std::string bytes;
    for (int64_t done = 0; done < tensor.byte_size(); done += kBytesAtOnce) {
      bytes.resize(std::min(kBytesAtOnce, tensor.byte_size() - done));
      MILL_RETURN_IF_ERROR(tensor.ReadBytes(done, std::ssize(bytes), bytes.data()));
      MILL_RETURN_IF_ERROR(Append(bytes));
    }
    return absl::OkStatus();
  }

  std::string name() const override { return JoinPath(folder_->path(), "outputs"); }
  int64_t size() const override { return size_; }
  absl::Status ReadAt(int64_t offset, int64_t count, void* out) const override {
    return reader_->ReadAt(offset, count, out);
  }

 private:
  absl::Status Append(std::string_view bytes) {
    return writer_->WriteAt(std::exchange(size_, size_ + std::ssize(bytes)), bytes);
  }

  std::unique_ptr<TemporaryFolder> folder_;
  std::unique_ptr<File> writer_;
  std::unique_ptr<File> reader_;
  int64_t size_ = 0;
};

absl::Status SpillStore::Keep(Tensor& tensor) {
  const ByteSource* source = tensor.range() ? tensor.range()->source.get() : nullptr;
  const bool is_in_another = source != overflow_.get() && dynamic_cast<const Overflow*>(source);
  if (!is_in_another && (!tensor.buffer() || tensor.byte_size() <= memory_left_)) {
    memory_left_ -= std::min(memory_left_, tensor.byte_size());
    return absl::OkStatus();
  }
  if (!overflow_) {
    auto overflow = std::make_shared<Overflow>();
    MILL_RETURN_IF_ERROR(overflow->Open(temp_dir_));
    overflow_ = std::move(overflow);
  }
  const ByteRange range{overflow_, overflow_->size()};
  MILL_RETURN_IF_ERROR(overflow_->Append(tensor));
  tensor = Tensor::FromRange(tensor.type(), tensor.dims(), range, tensor.byte_size());
  return absl::OkStatus();
}

absl::Status SpillStore::Keep(Outputs& outputs) {
  for (std::vector<Tensor>& output : outputs) {
    for (Tensor& tensor : output) MILL_RETURN_IF_ERROR(Keep(tensor));
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal
