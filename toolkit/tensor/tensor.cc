#include "toolkit/tensor/tensor.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/strings/str_join.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/recipe.h"
#include "toolkit/tensor/storage.h"

namespace onnxmill::internal {
namespace {

std::shared_ptr<const TensorStorage> Store(TensorStorage::Contents contents, int64_t byte_size,
                                           uint64_t description_hash, int recipe_depth = 0) {
  auto storage = std::make_shared<TensorStorage>();
  storage->contents = std::move(contents);
  storage->byte_size = byte_size;
  storage->description_hash = description_hash;
  storage->recipe_depth = recipe_depth;
  return storage;
}

}  // namespace

Tensor Tensor::FromBytes(DataType type, Dims dims, std::string bytes) {
  const uint64_t hash = absl::HashOf(bytes);
  const int64_t size = std::ssize(bytes);
  return {type, std::move(dims), Store(std::move(bytes), size, hash)};
}

Tensor Tensor::FromRange(DataType type, Dims dims, ByteRange range, int64_t byte_size) {
  const uint64_t hash = absl::HashOf(range.source.get(), range.offset);
  return {type, std::move(dims), Store(std::move(range), byte_size, hash)};
}

Tensor Tensor::FromStrings(Dims dims, std::vector<std::string> strings) {
  const uint64_t hash = absl::HashOf(strings);
  int64_t size = 0;
  for (const std::string& text : strings) size += std::ssize(text);
  return {DataType::kString, std::move(dims), Store(std::move(strings), size, hash)};
}

Tensor Tensor::FromRecipe(std::shared_ptr<const Recipe> recipe) {
  const Recipe::Description& it = recipe->description();
  const uint64_t hash = absl::HashOf(it.kind, it.parameters, it.operands);
  int depth = 0;
  for (const Tensor& operand : it.operands) depth = std::max(depth, operand.recipe_depth());
  return {it.type, it.dims,
          Store(std::move(recipe), PackedBytes(it.type, ElementCount(it.dims)), hash, depth + 1)};
}

int64_t Tensor::byte_size() const { return storage_->byte_size; }

const std::string* Tensor::buffer() const { return std::get_if<std::string>(&storage_->contents); }

const ByteRange* Tensor::range() const { return std::get_if<ByteRange>(&storage_->contents); }

const std::vector<std::string>* Tensor::strings() const {
  return std::get_if<std::vector<std::string>>(&storage_->contents);
}

const Recipe* Tensor::recipe() const {
  const auto* recipe = std::get_if<std::shared_ptr<const Recipe>>(&storage_->contents);
  return recipe ? recipe->get() : nullptr;
}

int Tensor::recipe_depth() const { return storage_ ? storage_->recipe_depth : 0; }

Tensor Tensor::Viewed(DataType type, Dims dims) const { return {type, std::move(dims), storage_}; }

Tensor Tensor::Native() const {
  if (recipe()) return Viewed(recipe()->type(), recipe()->dims());
  return BitWidth(type_) >= 8 ? *this : Viewed(DataType::kUint8, {byte_size()});
}

std::vector<int> Tensor::storage_order() const {
  return recipe() && recipe()->dims() == dims_ ? recipe()->StorageOrder() : NaturalOrder(rank());
}

absl::StatusOr<Tensor> Tensor::InMemory() const {
  MILL_ASSIGN_OR_RETURN(std::string bytes, ReadAll());
  return FromBytes(type_, dims_, std::move(bytes));
}

absl::Status Tensor::Prepare(Resources& resources) const {
  return recipe() ? recipe()->Prepare(resources) : absl::OkStatus();
}

void Tensor::Release() const {
  if (recipe()) recipe()->Release();
}

bool operator==(const Tensor& a, const Tensor& b) {
  if (a.type_ != b.type_ || a.dims_ != b.dims_) return false;
  if (a.storage_ == b.storage_) return true;
  if (!a || !b || a.byte_size() != b.byte_size()) return false;
  if (a.storage_->description_hash != b.storage_->description_hash) return false;
  if (a.buffer() && b.buffer()) return *a.buffer() == *b.buffer();
  if (a.strings() && b.strings()) return *a.strings() == *b.strings();
  if (a.range() && b.range()) {
    return a.range()->source == b.range()->source && a.range()->offset == b.range()->offset;
  }
  return a.recipe() && b.recipe() && a.recipe()->description() == b.recipe()->description();
}

uint64_t Tensor::description_hash() const {
  return storage_ ? absl::HashOf(type_, dims_, storage_->description_hash) : 0;
}

std::string Describe(const Tensor& tensor) {
  return absl::StrCat(TypeName(tensor.type()), "[", absl::StrJoin(tensor.dims(), ","), "]");
}

}  // namespace onnxmill::internal
