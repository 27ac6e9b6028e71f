#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace onnxmill {

namespace internal {
struct Access;
class Tensor;
}  // namespace internal

// The values are those of ONNX's TensorProto.DataType, any of which may be cast to this.
enum class DataType : int32_t {
  kUndefined = 0,
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBfloat16 = 16,
};

// An immutable handle to elements that are row-major and packed as ONNX's raw_data. Making or
// copying one reads nothing, and several threads may use it at once.
class Tensor {
 public:
  using Reader = std::function<absl::Status(int64_t offset, int64_t count, void* out)>;

  // Small tensors, copied.
  static Tensor Scalar(float value);
  static Tensor Ints(const std::vector<int64_t>& values);

  static absl::StatusOr<Tensor> FromBytes(DataType type, std::vector<int64_t> dims,
                                          std::string bytes);
  // Borrows `data`, which must stay unchanged while any model or tensor uses it. `owner` is
  // released after that.
  static absl::StatusOr<Tensor> FromMemory(DataType type, std::vector<int64_t> dims,
                                           const void* data, int64_t byte_size,
                                           std::shared_ptr<const void> owner = nullptr);
  static absl::StatusOr<Tensor> FromFile(DataType type, std::vector<int64_t> dims,
                                         const std::string& path, int64_t offset = 0);
  // `read` is asked for ranges of bytes, in any order and from several threads at once. It must
  // give the same bytes each time.
  static absl::StatusOr<Tensor> FromCallback(DataType type, std::vector<int64_t> dims, Reader read);

  DataType type() const;
  std::vector<int64_t> dims() const;
  int64_t byte_size() const;
  // Fails for strings.
  absl::Status Read(int64_t offset, int64_t count, void* out) const;
  // For small tensors of floats, integers or bool.
  absl::StatusOr<std::vector<double>> ToDoubles() const;

  // These read nothing: the result is computed piece by piece when it is read or saved. They need
  // elements of whole bytes. A negative axis counts from the end. A chain of them may be 1,000
  // steps long.
  absl::StatusOr<Tensor> Transposed(const std::vector<int64_t>& permutation) const;
  absl::StatusOr<Tensor> Reshaped(std::vector<int64_t> dims) const;
  // Between float, double, float16 and bfloat16, by way of float.
  absl::StatusOr<Tensor> Cast(DataType type) const;
  // The elements from `begin` up to `end`, which must lie within the axis.
  absl::StatusOr<Tensor> Sliced(int64_t axis, int64_t begin, int64_t end) const;
  static absl::StatusOr<Tensor> Concatenate(const std::vector<Tensor>& parts, int64_t axis);

 private:
  friend struct internal::Access;
  explicit Tensor(std::shared_ptr<const internal::Tensor> inner) : inner_(std::move(inner)) {}

  std::shared_ptr<const internal::Tensor> inner_;
};

// The tensors of a safetensors file, by name. They stay on disk.
absl::StatusOr<std::map<std::string, Tensor>> LoadSafetensors(const std::string& path);

}  // namespace onnxmill
