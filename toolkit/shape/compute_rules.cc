// Shapes of the operators that compute: elementwise, reductions, products and windows.

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "toolkit/ir/model.h"
#include "toolkit/ops/operators.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/shape/inference.h"
#include "toolkit/shape/operands.h"

namespace onnxmill::internal {
namespace {

void InferBroadcast(Inference& it, DataType type) {
  it.out().type = type;
  Shape shape;
  for (int i = 0; i < it.node.input_count(); ++i) {
    if (!it.in(i).shape) return;
    shape = Broadcast(shape, *it.in(i).shape);
  }
  // Before opset 7 the second operand is fitted to the first, by rules of its own.
  it.out().shape = it.opset < since::kBroadcasting ? it.in(0).shape : shape;
}

void InferCast(Inference& it) {
  const auto to = static_cast<DataType>(it.node.Int("to", 0));
  it.out() = {.type = it.node.Is("CastLike") ? it.in(1).type : to, .shape = it.in(0).shape};
}

void InferReduce(Inference& it) {
  const Facts& in = it.in(0);
  it.out().type = in.type;
  const bool keep = it.node.Int("keepdims", 1) != 0;
  const auto axes = ReducedAxes(it.node, it.shapes);
  if (!axes) {
    if (keep && in.shape) it.out().shape = it.UnknownShape(in.rank());
    return;
  }
  Shape& out = it.out().shape.emplace();
  for (int axis = 0; axis < in.rank(); ++axis) {
    const bool reduced = std::ranges::binary_search(*axes, axis);
    if (!reduced || keep) out.push_back(reduced ? Dim(1) : in.dim(axis));
  }
}

void InferGemm(Inference& it) {
  const auto size = [&](int input, int axis) {
    return it.in(input).rank() == 2 ? it.in(input).dim(axis) : it.UnknownSize();
  };
  it.out().type = it.in(0).type;
  const bool transposes_a = it.node.Int("transA", 0) != 0;
  const Dim columns = size(1, it.node.Int("transB", 0) == 0);
  if (it.node.graph().model().opset() < since::kBatchedGemm) {
    it.out().shape = {size(0, transposes_a), columns};
  } else if (it.in(0).rank() > 0) {
    Shape& out = it.out().shape.emplace(*it.in(0).shape);
    if (transposes_a && out.size() > 1) out[out.size() - 2] = out.back();
    out.back() = columns;
  }
}

// One entry of a per-axis attribute.
int64_t Entry(const Node& node, std::string_view name, size_t index, int64_t otherwise) {
  const Dims* values = node.Ints(name);
  return values && index < values->size() ? (*values)[index] : otherwise;
}

// The size along spatial axis `i` of `count`, where runtimes agree on it.
std::optional<Dim> WindowedSize(const Node& node, const Dim& in, const Dim& kernel, size_t i,
                                size_t count) {
  const int64_t stride = Entry(node, "strides", i, 1);
  const int64_t dilation = Entry(node, "dilations", i, 1);
  const std::string_view auto_pad = node.String("auto_pad", "NOTSET");
  const bool ceil_mode = node.Int("ceil_mode", 0) != 0;
  if (stride <= 0 || kernel.lowest() < 1) return std::nullopt;
  const Dim reach = (kernel - 1) * dilation + 1;
  const Dim before = Entry(node, "pads", i, 0);
  const Dim pads = before + Entry(node, "pads", i + count, 0);
  if (node.Is("ConvTranspose")) {
    if (auto_pad != "NOTSET" || node.Ints("output_shape")) return std::nullopt;
    return (in - 1) * stride + Entry(node, "output_padding", i, 0) + reach - pads;
  }
  if (auto_pad.starts_with("SAME")) {
    if (ceil_mode || (dilation != 1 && !node.Is("Conv"))) return std::nullopt;
    return FloorDiv(in + (stride - 1), stride);
  }
  const Dim slack = (auto_pad == "VALID" ? in : in + pads) - reach;
  if (slack.highest() < 0) return std::nullopt;
  const Dim last = FloorDiv(slack + (ceil_mode ? stride - 1 : 0), stride);
  // Opsets differ on a last window that starts in the padding.
  if (ceil_mode && !AlwaysAtMost(last * stride + 1, in + before)) return std::nullopt;
  return last + 1;
}

void InferWindowed(Inference& it) {
  const Facts& in = it.in(0);
  const Facts& weight = it.in(1);
  const bool is_pool = !it.node.input(1);
  const int rank = std::max(in.rank(), weight.rank());
  it.out(0).type = in.type;
  it.out(1).type = DataType::kInt64;
  if (rank < 2) return;
  Shape out = it.UnknownShape(rank);
  if (in.rank() == rank) out[0] = in.dim(0);
  if (is_pool) {
    out[1] = in.dim(1);
  } else if (weight.rank() == rank) {
    out[1] = it.node.Is("Conv") ? weight.dim(0) : weight.dim(1) * it.node.Int("group", 1);
  }
  for (int axis = 2; axis < rank && in.rank() == rank; ++axis) {
    const Dim kernel =
        weight.rank() == rank ? weight.dim(axis) : Entry(it.node, "kernel_shape", axis - 2, 0);
    const auto size = WindowedSize(it.node, in.dim(axis), kernel, axis - 2, rank - 2);
    if (size && size->highest() >= 0) out[axis] = Max(*size, 0);
  }
  it.out(0).shape = it.out(1).shape = std::move(out);
}

// The operands are [B, L, N h] or [B, N, L, h]; the caches are always the latter.
void InferAttention(Inference& it) {
  const Facts& query = it.in(0);
  it.out(0).type = it.out(1).type = it.out(3).type = query.type;
  it.out(2).type = it.in(2).type;
  const int rank = query.rank();
  const int64_t heads = it.node.Int("q_num_heads", 0);
  const int64_t key_heads = it.node.Int("kv_num_heads", 0);
  if ((rank != 4 && (rank != 3 || heads <= 0 || key_heads <= 0)) || it.in(1).rank() != rank ||
      it.in(2).rank() != rank) {
    return;
  }
  for (const int i : {1, 2}) {
    const Facts& fresh = it.in(i);
    const Facts& past = it.in(i + 3);
    Shape present =
        rank == 4 ? *fresh.shape
                  : Shape{fresh.dim(0), key_heads, fresh.dim(1), FloorDiv(fresh.dim(2), key_heads)};
    if (it.node.input(i + 3))
      present[2] = present[2] + (past.rank() == 4 ? past.dim(2) : it.UnknownSize());
    it.out(i).shape = std::move(present);
  }
  it.out(0).shape = query.shape;
  it.out(0).shape->back() =
      rank == 4 ? it.in(2).dim(3) : FloorDiv(it.in(2).dim(2), key_heads) * heads;
}

// onnx takes the first size that it sees for a label, though operands broadcast.
void InferEinsum(Inference& it) {
  InferRankWithOnnx(it);
  const std::string equation = absl::StrReplaceAll(it.node.String("equation", ""), {{" ", ""}});
  const std::vector<std::string> sides = absl::StrSplit(equation, "->");
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  if (sides.size() != 2 || absl::StrContains(equation, '.') ||
      std::ssize(terms) != it.node.input_count())
    return;
  Shape out(sides[1].size(), 1);
  for (int input = 0; input < it.node.input_count(); ++input) {
    if (it.in(input).rank() != std::ssize(terms[input])) return;
    for (int axis = 0; axis < it.in(input).rank(); ++axis) {
      const size_t place = sides[1].find(terms[input][axis]);
      if (place != std::string::npos) out[place] = Broadcast(out[place], it.in(input).dim(axis));
    }
  }
  it.out().shape = std::move(out);
}

void InferNormalization(Inference& it) {
  if (it.node.output_count() > 1) InferWithOnnx(it);
  InferLikeInput(it);
}

}  // namespace

void InferLikeInput(Inference& it) { it.out() = {.type = it.in(0).type, .shape = it.in(0).shape}; }

void InferMatMul(Inference& it) {
  const Facts& a = it.in(0);
  const Facts& b = it.in(1);
  it.out().type = it.node.Is("MatMulInteger") ? DataType::kInt32 : a.type;
  if (a.rank() < 1 || b.rank() < 1) return;
  const auto batch = [](const Facts& operand) {
    return Shape(operand.shape->begin(), operand.shape->end() - std::min(operand.rank(), 2));
  };
  Shape& out = it.out().shape.emplace(Broadcast(batch(a), batch(b)));
  if (a.rank() > 1) out.push_back(a.dim(-2));
  if (b.rank() > 1) out.push_back(b.dim(-1));
}

Rule RuleForTraits(const Operator& op) {
  if (op.traits & trait::kLikeInput) return InferLikeInput;
  if (op.traits & trait::kCasts) return InferCast;
  if (op.traits & trait::kReduces) return InferReduce;
  if (!(op.traits & (trait::kUnary | trait::kBroadcasts))) return nullptr;
  if (op.category == Category::kTests)
    return [](Inference& it) { InferBroadcast(it, DataType::kBool); };
  return [](Inference& it) { InferBroadcast(it, it.in(0).type); };
}

void AddComputeRules(RuleTable& table) {
  // Retired from the standard, so onnx has no rules for them.
  table.Add({"Crop", "DynamicSlice"}, [](Inference& it) {
    it.out().type = it.in(0).type;
    if (it.in(0).shape) it.out().shape = it.UnknownShape(it.in(0).rank());
  });
  table.Add({"BatchNormalization", "Dropout", "LayerNormalization"}, InferNormalization);
  table.Add({"And", "Or", "Xor"}, [](Inference& it) { InferBroadcast(it, DataType::kBool); });
  table.Add({"Where"}, [](Inference& it) { InferBroadcast(it, it.in(1).type); });
  table.Add({"MatMul", "MatMulInteger"}, InferMatMul);
  table.Add({"Attention"}, InferAttention);
  table.Add({"Gemm"}, InferGemm);
  table.Add({"Einsum"}, InferEinsum);
  table.Add({"RMSNormalization", "SimplifiedLayerNormalization"}, [](Inference& it) {
    it.out() = {.type = it.in(1).type, .shape = it.in(0).shape};
    it.out(1).type = static_cast<DataType>(it.node.Int("stash_type", 1));
  });
  // onnx's sizes for these are not always those of ONNX Runtime.
  table.Add({"DFT", "STFT"}, InferRankWithOnnx);
  table.Add({"AveragePool", "Conv", "ConvTranspose", "LpPool", "MaxPool"}, InferWindowed);
}

}  // namespace onnxmill::internal
