#include "check/pieces/memory_estimate.h"

#include <algorithm>

#include "targets/ort/accuracy_level.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

// Its place in ONNX Runtime's graph, its kernel and its plan.
constexpr int64_t kNodeBytes = 8 << 10;
// No machine has more, and sums of many stay far from overflowing.
constexpr double kMostBytes = 0x1p42;

int64_t BytesOf(DataType type, double elements) {
  const int width = BitWidth(type) > 0 ? BitWidth(type) : 64;
  return static_cast<int64_t>(std::min(elements * width / 8, kMostBytes));
}

double ElementsOf(const Dims& dims) {
  double elements = 1;
  for (const int64_t size : dims) elements *= static_cast<double>(std::max<int64_t>(size, 0));
  return elements;
}

// Where a dimension is unknown, the result is taken to be at least as large as `like`.
int64_t ActivationBytes(const Facts& facts, int64_t like) {
  Dims known;
  for (int axis = 0; axis < facts.rank(); ++axis)
    known.push_back(facts.dim(axis).constant().value_or(1));
  // The CPU computes most operators in float32, on widened copies of their operands.
  const int64_t bytes = BytesOf(facts.type, ElementsOf(known)) * (IsHalf(facts.type) ? 3 : 1);
  return facts.dims() ? bytes : std::max(bytes, like);
}

}  // namespace

MemoryEstimate MemoryEstimate::OfRun(const RunningOrder& order, const DimsByInput& sizes) {
  return {order, &sizes, false};
}

MemoryEstimate MemoryEstimate::OfLoad(const RunningOrder& order, bool at_default_settings) {
  return {order, nullptr, at_default_settings};
}

MemoryEstimate::MemoryEstimate(const RunningOrder& order, const DimsByInput* sizes,
                               bool packs_weights)
    : is_run_(sizes != nullptr),
      // One such node turns packing on for all weights.
      packs_weights_(packs_weights || std::ranges::any_of(order.steps(),
                                                          [](const Node* node) {
                                                            return ort::UsesInt8Kernel(*node);
                                                          })),
      bytes_(order.model().value_id_limit()),
      is_tensor_(order.model().value_id_limit()) {
  const Graph& graph = order.model().graph();
  ShapeAnalysis shapes;
  if (sizes) {
    AssumeInputSizes(order.model(), *sizes, shapes);
    for (const Value* input : graph.inputs()) {
      const auto dims = sizes->find(input->name());
      if (dims != sizes->end())
        bytes_[input->id()] = BytesOf(shapes.Of(input).type, ElementsOf(dims->second));
    }
  }
  for (const Value* value : graph.initializers()) bytes_[value->id()] = OfInitializer(*value);
  for (const Node* node : graph.nodes()) {
    int64_t largest_operand = 0;
    for (const Value* input : node->inputs()) {
      if (input && !IsWeight(*input)) largest_operand = std::max(largest_operand, Of(*input));
    }
    const auto is_constant = [&](const Value* input) {
      return !input || IsWeight(*input) || folded_bytes_.contains(input->producer());
    };
    const bool is_folded = packs_weights && node->subgraphs().empty() &&
                           !node->Is("DequantizeLinear") &&
                           std::ranges::all_of(node->inputs(), is_constant);
    for (const Value* output : node->outputs()) {
      const Facts& facts = shapes.Of(output);
      is_tensor_[output->id()] = facts.type != DataType::kUndefined;
      if (IsWeight(*output)) {
        bytes_[output->id()] = OfAttributes(*node);
      } else if (is_run_) {
        bytes_[output->id()] = ActivationBytes(facts, largest_operand);
      } else if (is_folded) {
        folded_bytes_[node] +=
            OfWeight(facts.type, BytesOf(facts.type, ElementsOf(facts.dims().value_or(Dims()))));
      }
    }
  }
}

bool MemoryEstimate::IsWeight(const Value& value) {
  return value.producer() ? !IsComputed(value) : value.initializer() || value.sparse_initializer();
}

int64_t MemoryEstimate::OfNode(const Node& node) const {
  int64_t bytes = kNodeBytes + OfAttributes(node);
  if (const auto folded = folded_bytes_.find(&node); folded != folded_bytes_.end())
    bytes += folded->second;
  for (const auto& subgraph : node.subgraphs()) {
    for (const Value* value : subgraph->initializers()) bytes += OfInitializer(*value);
    for (const Node* inner : subgraph->nodes()) bytes += OfNode(*inner);
  }
  return bytes;
}

// Without a packed copy, MatMulNBits widens its whole weight.
int64_t MemoryEstimate::ScratchOf(const Node& node) const {
  if (!is_run_ || packs_weights_ || !node.Is("MatMulNBits", kMicrosoftDomain)) return 0;
  return BytesOf(DataType::kFloat, ElementsOf({node.Int("K", 0), node.Int("N", 0)}));
}

// A mapped file counts, since its pages are resident once they are read.
int64_t MemoryEstimate::OfWeight(DataType type, int64_t bytes) const {
  const int64_t widened = IsHalf(type) ? 2 * bytes : 0;
  return bytes + widened + (packs_weights_ ? std::max(bytes, widened) : 0);
}

int64_t MemoryEstimate::OfAttributes(const Node& node) const {
  int64_t bytes = 0;
  for (const Attribute& attribute : node.attributes()) {
    for (const StoredTensor& stored : attribute.tensors)
      bytes += OfWeight(stored.tensor.type(), stored.tensor.byte_size());
  }
  return bytes;
}

int64_t MemoryEstimate::OfInitializer(const Value& value) const {
  if (const SparseTensor* sparse = value.sparse_initializer()) {
    const DataType type = sparse->values.tensor.type();
    return OfWeight(type, BytesOf(type, ElementsOf(sparse->dims)));
  }
  const Tensor& tensor = value.initializer()->tensor;
  return OfWeight(tensor.type(), tensor.byte_size());
}

}  // namespace onnxmill::internal
