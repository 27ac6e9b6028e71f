#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/tensor/data_type.h"

namespace onnxmill::internal {

struct Box;
class ByteSource;
class Recipe;
class Resources;
struct TensorStorage;

struct ByteRange {
  std::shared_ptr<const ByteSource> source;
  int64_t offset = 0;
};

// An immutable handle, cheap to copy and safe to read from several threads. It knows its type and
// shape without I/O. Its elements are a small buffer, a range of a source, or a recipe over other
// handles; they are row-major, little-endian and packed as ONNX's raw_data.
class Tensor {
 public:
  // No tensor; converts to false.
  Tensor() = default;

  // `bytes` must have the size that the type and the dimensions imply. For a type that we don't
  // know, any size goes: the tensor can be saved, but not read by element.
  static Tensor FromBytes(DataType type, Dims dims, std::string bytes);
  static Tensor FromRange(DataType type, Dims dims, ByteRange range, int64_t byte_size);
  static Tensor FromStrings(Dims dims, std::vector<std::string> strings);
  static Tensor FromRecipe(std::shared_ptr<const Recipe> recipe);

  explicit operator bool() const { return storage_ != nullptr; }
  DataType type() const { return type_; }
  const Dims& dims() const { return dims_; }
  int rank() const { return static_cast<int>(dims_.size()); }
  int64_t element_count() const { return ElementCount(dims_); }
  // For strings, the sum of their lengths.
  int64_t byte_size() const;

  // Exactly one of these is not null. A recipe's type and dims are those of Native().
  const std::string* buffer() const;
  const ByteRange* range() const;
  const std::vector<std::string>* strings() const;
  const Recipe* recipe() const;
  // How many recipes lie one inside the other. Reading recurses that deep.
  int recipe_depth() const;

  // The same bytes under another shape or type, which must imply the same size. Free.
  Tensor Reshaped(Dims dims) const { return Viewed(type_, std::move(dims)); }
  Tensor Viewed(DataType type, Dims dims) const;
  // The same bytes in the view that reads fastest by box. Its elements are whole bytes.
  Tensor Native() const;
  // The axes from the slowest to the fastest varying in the underlying file.
  std::vector<int> storage_order() const;

  // Needs elements of whole bytes. For a large tensor, use tiles.h.
  absl::Status ReadBox(const Box& box, void* out) const;
  absl::Status ReadBytes(int64_t offset, int64_t count, void* out) const;
  // For small tensors only.
  absl::StatusOr<std::string> ReadAll() const;
  absl::StatusOr<Tensor> InMemory() const;

  // Brackets a read of the whole tensor. Prepare lets the recipes in it compute, on all threads,
  // what they need before their first element; Release lets them drop that. Both are optional.
  absl::Status Prepare(Resources& resources) const;
  void Release() const;

  // Compares descriptions, without I/O: equal buffers, the same range, or equal recipes over equal
  // operands. Equal handles have equal contents; for the converse see contents.h.
  friend bool operator==(const Tensor& a, const Tensor& b);
  uint64_t description_hash() const;
  template <typename H>
  friend H AbslHashValue(H state, const Tensor& tensor) {
    return H::combine(std::move(state), tensor.description_hash());
  }

  // For toolkit/tensor alone.
  const TensorStorage& storage() const { return *storage_; }

 private:
  Tensor(DataType type, Dims dims, std::shared_ptr<const TensorStorage> storage)
      : type_(type), dims_(std::move(dims)), storage_(std::move(storage)) {}

  DataType type_ = DataType::kUndefined;
  Dims dims_;
  std::shared_ptr<const TensorStorage> storage_;
};

// "float[2,3]".
std::string Describe(const Tensor& tensor);

}  // namespace onnxmill::internal
