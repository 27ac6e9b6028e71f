#include "toolkit/tensor/quantized_scales.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "toolkit/base/scratch.h"
#include "toolkit/base/status.h"
#include "toolkit/kernels/quantize.h"
#include "toolkit/kernels/scale_search.h"
#include "toolkit/tensor/quantized_pieces.h"
#include "toolkit/tensor/recipe.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {

// The scales and zero points of a box of blocks.
struct ScaleTable {
  explicit ScaleTable(Box blocks)
      : box(std::move(blocks)), scales(box.element_count()), zero_points(box.element_count()) {}

  int64_t Position(int64_t block, int64_t column) const {
    return (block - box.start[0]) * box.extent[1] + column - box.start[1];
  }

  Box box;
  std::vector<float> scales;
  std::vector<uint8_t> zero_points;
};

// How the scales of one matrix follow from its pieces.
class ScaleSearch {
 public:
  ScaleSearch(const Tensor& matrix, int64_t block_size, int64_t row_step)
      : matrix_(Converted(matrix, DataType::kFloat)),
        block_size_(block_size),
        row_step_(row_step) {}
  virtual ~ScaleSearch() = default;

  const Tensor& matrix() const { return matrix_; }
  Dims dims() const { return BlocksOf(Box::Whole(matrix_.dims()), block_size_).extent; }
  virtual bool IsWorthKeeping(const Resources& resources) const {
    return ElementCount(dims()) * int64_t{sizeof(float) + 1} <= resources.max_memory() / 4;
  }

  // The part of the matrix that decides `blocks`.
  Pieces PiecesFor(Box blocks, int64_t elements) const {
    blocks.start[0] *= block_size_;
    blocks.extent[0] =
        std::min(blocks.extent[0] * block_size_, matrix_.dims()[0] - blocks.start[0]);
    return {matrix_, std::move(blocks), row_step_, elements};
  }

  // Several threads may add pieces to one table.
  absl::Status AddPiece(const Box& piece, ScaleTable& table) const {
    const Scratch values(PackedBytes(DataType::kFloat, piece.element_count()));
    MILL_RETURN_IF_ERROR(matrix_.ReadBox(piece, values.data()));
    return Add(piece, values.data<float>(), table);
  }

 private:
  virtual absl::Status Add(const Box& piece, const float* values, ScaleTable& table) const = 0;

  Tensor matrix_;
  int64_t block_size_;
  int64_t row_step_;
};

namespace {

class MagnitudeSearch : public ScaleSearch {
 public:
  MagnitudeSearch(const Tensor& matrix, int limit)
      : ScaleSearch(matrix, matrix.dims()[0], 1), limit_(static_cast<float>(limit)) {}

  // The scales are as large as one row. Without them, each tile would read long columns whole.
  bool IsWorthKeeping(const Resources& resources) const override {
    constexpr int64_t kLongColumn = 256;
    return matrix().dims()[0] > kLongColumn || ScaleSearch::IsWorthKeeping(resources);
  }

 private:
  absl::Status Add(const Box& piece, const float* values, ScaleTable& table) const override {
    std::vector<float> magnitudes(piece.extent[1]);
    kernels::RaiseColumnMagnitudes(values, piece.extent[0], piece.extent[1], magnitudes.data());
    const std::lock_guard lock(mutex_);
    float* scale = &table.scales[table.Position(0, piece.start[1])];
    for (const float magnitude : magnitudes) {
      *scale = std::max({*scale, magnitude / limit_, kernels::kLeastScale});
      ++scale;
    }
    return absl::OkStatus();
  }

  float limit_;
  mutable std::mutex mutex_;
};

class LeastErrorSearch : public ScaleSearch {
 public:
  LeastErrorSearch(const Tensor& matrix, const BlockScheme& scheme, Tensor importance)
      : ScaleSearch(matrix, scheme.block_size, scheme.block_size),
        scheme_(scheme),
        importance_(std::move(importance)) {}

 private:
  absl::Status Add(const Box& piece, const float* values, ScaleTable& table) const override {
    const int64_t rows = piece.extent[0];
    const int64_t columns = piece.extent[1];
    std::vector<float> importance(rows, 1);
    if (importance_) {
      MILL_RETURN_IF_ERROR(importance_.ReadBox({{piece.start[0]}, {rows}}, importance.data()));
    }
    for (int64_t row = 0; row < rows; row += scheme_.block_size) {
      const int64_t at =
          table.Position((piece.start[0] + row) / scheme_.block_size, piece.start[1]);
      kernels::SearchScales(values + row * columns, std::min(scheme_.block_size, rows - row),
                            columns, &importance[row], scheme_.bits,
                            scheme_.codes != BlockScheme::Codes::kAsymmetric, &table.scales[at],
                            &table.zero_points[at]);
    }
    return absl::OkStatus();
  }

  BlockScheme scheme_;
  Tensor importance_;
};

}  // namespace

class ScaleCache {
 public:
  std::shared_ptr<const ScaleTable> Find(const ScaleSearch& search) const {
    const std::lock_guard lock(mutex_);
    return owner_.get() == &search ? table_ : nullptr;
  }

  void Keep(std::shared_ptr<const ScaleSearch> search, std::shared_ptr<const ScaleTable> table) {
    const std::lock_guard lock(mutex_);
    owner_ = std::move(search);
    table_ = std::move(table);
  }

  void Clear() { Keep(nullptr, nullptr); }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const ScaleSearch> owner_;
  std::shared_ptr<const ScaleTable> table_;
};

namespace {

// The scales, or for a type of uint8 the zero points.
class TableRecipe : public Recipe {
 public:
  TableRecipe(Description description, std::shared_ptr<const ScaleSearch> search,
              std::shared_ptr<ScaleCache> cache, bool is_saved_last)
      : Recipe(std::move(description)),
        search_(std::move(search)),
        cache_(std::move(cache)),
        is_saved_last_(is_saved_last) {}

  absl::Status Compute(const Box& box, void* out) const override {
    if (const auto kept = cache_->Find(*search_)) {
      CopyOut(*kept, box, out);
      return absl::OkStatus();
    }
    constexpr int64_t kLeastPieceElements = 1 << 15;
    ScaleTable table(box);
    const Pieces pieces =
        search_->PiecesFor(box, std::max(box.element_count(), kLeastPieceElements));
    for (int64_t i = 0; i < pieces.size(); ++i) {
      MILL_RETURN_IF_ERROR(search_->AddPiece(pieces[i], table));
    }
    CopyOut(table, box, out);
    return absl::OkStatus();
  }

  absl::Status Prepare(Resources& resources) const override {
    if (cache_->Find(*search_)) return absl::OkStatus();
    cache_->Clear();
    if (!search_->IsWorthKeeping(resources)) return absl::OkStatus();
    auto table = std::make_shared<ScaleTable>(Box::Whole(dims()));
    const Pieces pieces = search_->PiecesFor(table->box, resources.slab_bytes() / 4);
    MILL_RETURN_IF_ERROR(resources.ParallelFor(
        pieces.size(), [&](int64_t i) { return search_->AddPiece(pieces[i], *table); }));
    cache_->Keep(search_, std::move(table));
    return absl::OkStatus();
  }

  void Release() const override {
    if (is_saved_last_ && cache_->Find(*search_)) cache_->Clear();
  }

 private:
  void CopyOut(const ScaleTable& table, const Box& box, void* out) const {
    const int64_t row_bytes = PackedBytes(type(), box.extent[1]);
    for (int64_t row = 0; row < box.extent[0]; ++row) {
      const int64_t at = table.Position(box.start[0] + row, box.start[1]);
      const void* from = &table.scales[at];
      if (type() == DataType::kUint8) from = &table.zero_points[at];
      std::memcpy(static_cast<std::byte*>(out) + row * row_bytes, from, row_bytes);
    }
  }

  std::shared_ptr<const ScaleSearch> search_;
  std::shared_ptr<ScaleCache> cache_;
  bool is_saved_last_;
};

}  // namespace

std::shared_ptr<ScaleCache> MakeScaleCache() { return std::make_shared<ScaleCache>(); }

Tensor ColumnScales(const Tensor& matrix, int limit, std::shared_ptr<ScaleCache> cache) {
  const auto search = std::make_shared<MagnitudeSearch>(matrix, limit);
  return Tensor::FromRecipe(std::make_shared<TableRecipe>(
      Recipe::Description{"column scales", {limit}, {matrix}, DataType::kFloat, search->dims()},
      search, std::move(cache), /*is_saved_last=*/true));
}

BlockScales SearchBlockScales(const Tensor& matrix, const BlockScheme& scheme,
                              const Tensor& importance, const std::shared_ptr<ScaleCache>& cache) {
  const auto search = std::make_shared<LeastErrorSearch>(matrix, scheme, importance);
  const bool symmetric = scheme.codes != BlockScheme::Codes::kAsymmetric;
  std::vector<Tensor> operands = {matrix};
  if (importance) operands.push_back(importance);
  const auto part = [&](const char* kind, DataType type, bool is_saved_last) {
    Recipe::Description description{
        kind, {scheme.bits, scheme.block_size, symmetric}, operands, type, search->dims()};
    description.has_checked_range = true;
    return Tensor::FromRecipe(
        std::make_shared<TableRecipe>(std::move(description), search, cache, is_saved_last));
  };
  return {part("block scales", DataType::kFloat, symmetric),
          symmetric ? Tensor() : part("block zero points", DataType::kUint8, true)};
}

}  // namespace onnxmill::internal
