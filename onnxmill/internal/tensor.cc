#include <cstring>

#include "absl/strings/str_join.h"
#include "io/weights.h"
#include "onnxmill/internal/access.h"
#include "toolkit/tensor/values.h"

namespace onnxmill {
namespace {

using internal::Access;
using internal::UsageError;

// Passes read such tensors often, and compare them by their contents.
constexpr int64_t kSmallBytes = 256;

class CallbackSource final : public internal::ByteSource {
 public:
  CallbackSource(Tensor::Reader read, int64_t size) : read_(std::move(read)), size_(size) {}

  std::string name() const override { return "memory"; }
  int64_t size() const override { return size_; }
  absl::Status ReadAt(int64_t offset, int64_t count, void* out) const override {
    return count == 0 ? absl::OkStatus()
                      : internal::Guarded([&] { return read_(offset, count, out); });
  }

 private:
  Tensor::Reader read_;
  int64_t size_;
};

internal::DataType Inner(DataType type) { return static_cast<internal::DataType>(type); }

absl::StatusOr<int64_t> ByteSize(DataType type, const std::vector<int64_t>& dims,
                                 std::optional<int64_t> given = std::nullopt) {
  if (BitWidth(Inner(type)) == 0)
    return UsageError("a tensor of ", TypeName(Inner(type)), " can't be made from bytes");
  const std::optional<int64_t> count = internal::CheckedElementCount(dims);
  if (!count) return UsageError("[", absl::StrJoin(dims, ","), "] is not a tensor's shape");
  const int64_t size = PackedBytes(Inner(type), *count);
  if (given.value_or(size) == size) return size;
  return UsageError(TypeName(Inner(type)), "[", absl::StrJoin(dims, ","), "] takes ", size,
                    " bytes, not ", *given);
}

Tensor OfRange(DataType type, std::vector<int64_t> dims, internal::ByteRange range, int64_t size) {
  return Access::Wrap(
      internal::Tensor::FromRange(Inner(type), std::move(dims), std::move(range), size));
}

}  // namespace

Tensor Tensor::Scalar(float value) {
  return Access::Wrap(MakeScalar(internal::DataType::kFloat, value));
}
Tensor Tensor::Ints(const std::vector<int64_t>& values) {
  return Access::Wrap(internal::MakeInts(values));
}

absl::StatusOr<Tensor> Tensor::FromBytes(DataType type, std::vector<int64_t> dims,
                                         std::string bytes) {
  MILL_ASSIGN_OR_RETURN(const int64_t size, ByteSize(type, dims, std::ssize(bytes)));
  if (size > kSmallBytes)
    return OfRange(type, std::move(dims), {internal::OwnBytes(std::move(bytes))}, size);
  return Access::Wrap(internal::Tensor::FromBytes(Inner(type), std::move(dims), std::move(bytes)));
}

absl::StatusOr<Tensor> Tensor::FromMemory(DataType type, std::vector<int64_t> dims,
                                          const void* data, int64_t byte_size,
                                          std::shared_ptr<const void> owner) {
  MILL_RETURN_IF_ERROR(ByteSize(type, dims, byte_size).status());
  if (!data && byte_size > 0) return UsageError("the tensor's data is null");
  const auto* bytes = static_cast<const char*>(data);
  if (byte_size <= kSmallBytes) return FromBytes(type, std::move(dims), {bytes, bytes + byte_size});
  return FromCallback(type, std::move(dims),
                      [bytes, owner = std::move(owner)](int64_t offset, int64_t count, void* out) {
                        std::memcpy(out, bytes + offset, count);
                        return absl::OkStatus();
                      });
}

absl::StatusOr<Tensor> Tensor::FromFile(DataType type, std::vector<int64_t> dims,
                                        const std::string& path, int64_t offset) {
  MILL_ASSIGN_OR_RETURN(const int64_t size, ByteSize(type, dims));
  MILL_ASSIGN_OR_RETURN(auto file, internal::OpenBytes(path));
  if (offset < 0 || offset > file->size() - size)
    return internal::ModelError(path, ": it has ", file->size(), " bytes, so not ", size,
                                " from byte ", offset, " on");
  return OfRange(type, std::move(dims), {std::move(file), offset}, size);
}

absl::StatusOr<Tensor> Tensor::FromCallback(DataType type, std::vector<int64_t> dims, Reader read) {
  MILL_ASSIGN_OR_RETURN(const int64_t size, ByteSize(type, dims));
  if (!read) return UsageError("the tensor's callback is empty");
  return OfRange(type, std::move(dims), {std::make_shared<CallbackSource>(std::move(read), size)},
                 size);
}

DataType Tensor::type() const { return static_cast<DataType>(inner_->type()); }
std::vector<int64_t> Tensor::dims() const { return inner_->dims(); }
int64_t Tensor::byte_size() const { return inner_->byte_size(); }

absl::Status Tensor::Read(int64_t offset, int64_t count, void* out) const {
  if (inner_->strings()) return UsageError("a tensor of strings can't be read as bytes");
  if (offset < 0 || count < 0 || offset > byte_size() - count)
    return UsageError("the tensor has ", byte_size(), " bytes, so not ", count, " from byte ",
                      offset, " on");
  // A computed tensor takes working memory in proportion to what is read at once.
  constexpr int64_t kStep = 16 << 20;
  return internal::Guarded([&]() -> absl::Status {
    for (int64_t done = 0; done < count; done += kStep)
      MILL_RETURN_IF_ERROR(inner_->ReadBytes(offset + done, std::min(kStep, count - done),
                                             static_cast<char*>(out) + done));
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<double>> Tensor::ToDoubles() const {
  if (auto values = internal::ToDoubles(*inner_)) return *std::move(values);
  return UsageError(Describe(*inner_),
                    " is too large, of another type, or can't be read; use Read");
}

absl::StatusOr<std::map<std::string, Tensor>> LoadSafetensors(const std::string& path) {
  return internal::Guarded([&]() -> absl::StatusOr<std::map<std::string, Tensor>> {
    MILL_ASSIGN_OR_RETURN(const auto found, internal::LoadSafetensors(path));
    std::map<std::string, Tensor> tensors;
    for (const auto& [name, tensor] : found) tensors.emplace(name, Access::Wrap(tensor));
    return tensors;
  });
}

}  // namespace onnxmill
