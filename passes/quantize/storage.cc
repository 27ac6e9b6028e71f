#include "passes/quantize/storage.h"

#include "passes/quantize/blocks.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ir/edit.h"
#include "toolkit/ops/operators.h"
#include "toolkit/rewrite/build.h"

namespace onnxmill::internal {
namespace {

constexpr int kCodeLimit = 127;
constexpr int64_t kLeastStoredBlock = 48;
constexpr int64_t kLargestStoredBlock = 256;

// No block spans two filters, or two rows of anything else, since their sizes may be far apart.
int64_t BlockSizeOf(const Weight& weight) {
  const Dims& dims = weight.initializer->initializer()->tensor.dims();
  const bool is_filter = HasTrait(*weight.uses[0].node, trait::kConvolves);
  const int64_t row = is_filter ? ElementCount(dims) / dims[0] : dims.back();
  for (int64_t size = kLargestStoredBlock; size >= kLeastStoredBlock; --size) {
    if (row % size == 0) return size;
  }
  return row;
}

}  // namespace

void StudyForStorage(Weight& weight, const std::shared_ptr<ScaleCache>& cache) {
  const Tensor& tensor = weight.initializer->initializer()->tensor;
  const int64_t size = BlockSizeOf(weight);
  if (size * (BitWidth(tensor.type()) - 8) <= BitWidth(DataType::kFloat)) {
    weight.refusal = "its rows are no longer than their scales";
    return;
  }
  const Tensor blocks = Turned(tensor.Reshaped({tensor.element_count() / size, size}));
  weight.format = absl::StrCat("stored in 8 bits in blocks of ", size, ", and computed in float");
  weight.quantized = QuantizeColumns(blocks, ColumnScales(blocks, kCodeLimit, cache), kCodeLimit);
}

void LowerToStorage(const Weight& weight) {
  Graph& graph = weight.initializer->graph();
  const Tensor& tensor = weight.initializer->initializer()->tensor;
  const Tensor& scales = weight.quantized.scales;
  GraphBuilder builder(graph, nullptr, weight.name + "/");
  Value* codes = builder.Constant(Turned(weight.quantized.codes), weight.name + "_quantized");
  Value* steps =
      builder.Constant(scales.Reshaped({scales.element_count(), 1}), weight.name + "_scale");
  Value* values =
      builder.Add({"Mul"}, {AddCast(builder, codes, DataType::kInt8, DataType::kFloat), steps});
  values = AddCast(builder, values, DataType::kFloat, tensor.type());
  ReplaceValue(weight.initializer, builder.Add({"Reshape"}, {values, builder.Ints(tensor.dims())}));
  EraseIfUnused(weight.initializer);
}

}  // namespace onnxmill::internal
