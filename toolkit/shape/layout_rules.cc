// Shapes of the operators that create, select or rearrange elements.

#include <algorithm>
#include <cmath>

#include "toolkit/ops/opsets.h"
#include "toolkit/shape/inference.h"
#include "toolkit/shape/movement.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

// Starts output 0 with the type of input 0, and returns that input's shape.
const std::optional<Shape>& KeepType(Inference& it) {
  it.out().type = it.in(0).type;
  return it.in(0).shape;
}

// The size that makes up the same number of elements. Equal factors cancel first, since sums don't
// divide well.
Dim MissingSize(Shape from, Shape known) {
  std::erase_if(known, [&](const Dim& dim) {
    const auto twin = std::ranges::find(from, dim);
    if (twin == from.end()) return false;
    from.erase(twin);
    return true;
  });
  return FloorDiv(Product(from), Product(known));
}

// Whether a computed size may turn out as 0 and so copy a size of the input that is not. The node
// then fails, unless a -1 absorbs the difference or another size is 0 too: an empty [0, 768] with
// the target [batch, sequence, 768] becomes [0, 768, 768] if both of those are 0.
bool MayCopy(const Inference& it, const std::vector<Dim>& target, size_t axis, const Dim& copied) {
  if (ZeroImpliesZero(target[axis], copied)) return false;
  const bool may_be_empty = it.shapes.runs() == ShapeAnalysis::Runs::kAll;
  return std::ranges::any_of(target, [&](const Dim& other) {
    return &other != &target[axis] && (other.lowest() < 0 || (may_be_empty && other.lowest() == 0));
  });
}

void InferReshape(Inference& it) {
  const auto& in = KeepType(it);
  auto target = it.Vector(1);
  if (!target) return;
  const bool zero_copies = it.node.Int("allowzero", 0) == 0;
  const auto open = std::ranges::find(*target, Dim(-1));
  Shape out;
  for (size_t axis = 0; axis < target->size(); ++axis) {
    Dim size = it.AsSize((*target)[axis]);
    if (zero_copies && (!in || axis < in->size())) {
      const Dim copied = in ? (*in)[axis] : it.UnknownSize();
      size = size == 0 ? copied : MayCopy(it, *target, axis, copied) ? it.UnknownSize() : size;
    }
    out.push_back(std::move(size));
  }
  if (in && open != target->end()) {
    const size_t axis = open - target->begin();
    Shape others = out;
    others.erase(others.begin() + axis);
    if (Product(others) != 0) out[axis] = it.AsSize(MissingSize(*in, std::move(others)));
  }
  it.out().shape = std::move(out);
}

void InferFlatten(Inference& it) {
  const auto& in = KeepType(it);
  it.out().shape = it.UnknownShape(2);
  int64_t axis = it.node.Int("axis", 1);
  if (axis < 0) axis += it.in(0).rank();
  if (in && axis >= 0) it.out().shape = {Product(*in, 0, axis), Product(*in, axis)};
}

void InferSqueezing(Inference& it) {
  auto shape = KeepType(it);
  const auto axes = SqueezedAxes(it.node, it.shapes);
  if (!axes) return;
  int64_t removed = 0;
  for (const int64_t axis : *axes) {
    if (it.node.Is("Unsqueeze")) {
      shape->insert(shape->begin() + axis, Dim(1));
    } else {
      shape->erase(shape->begin() + (axis - removed++));
    }
  }
  it.out().shape = std::move(shape);
}

void InferTranspose(Inference& it) {
  const auto& in = KeepType(it);
  const auto permutation = PermutationOf(it.node, it.shapes);
  if (!permutation) return;
  Shape& out = it.out().shape.emplace();
  for (const int64_t axis : *permutation) out.push_back(in ? (*in)[axis] : it.UnknownSize());
}

void InferConcat(Inference& it) {
  KeepType(it);
  std::optional<Shape> out;
  std::optional<int64_t> axis;
  Dim total = 0;
  for (int i = 0; i < it.node.input_count(); ++i) {
    const Facts& part = it.in(i);
    if (!part.shape) {
      total = total + it.UnknownSize();
      continue;
    }
    if (!out) out = part.shape;
    axis = NormalizeAxis(it.node.Int("axis", 0), part.rank());
    if (!axis || part.shape->size() != out->size()) return;
    total = total + part.dim(*axis);
    for (int a = 0; a < part.rank(); ++a) {
      if (part.dim(a).constant() && !(*out)[a].constant()) (*out)[a] = part.dim(a);
    }
  }
  if (out) (*out)[*axis] = total;
  it.out().shape = std::move(out);
}

void InferSplit(Inference& it) {
  const Facts& in = it.in(0);
  const auto axis = NormalizeAxis(it.node.Int("axis", 0), in.rank());
  const auto sizes = SplitSizes(it.node, it.shapes);
  for (int i = 0; i < it.node.output_count(); ++i) {
    it.out(i).type = in.type;
    if (!axis) continue;
    it.out(i).shape = in.shape;
    (*it.out(i).shape)[*axis] = sizes ? it.AsSize((*sizes)[i]) : it.UnknownSize();
  }
}

void InferSlice(Inference& it) {
  const auto& in = KeepType(it);
  if (!in) return;
  const auto slices = SlicedAxes(it.node, it.shapes);
  it.out().shape = slices ? *in : it.UnknownShape(std::ssize(*in));
  if (!slices) return;
  for (const SlicedAxis& slice : *slices) {
    (*it.out().shape)[slice.axis] = slice.size ? *slice.size : it.UnknownSize();
  }
}

void InferGather(Inference& it) {
  auto shape = KeepType(it);
  const auto axis = NormalizeAxis(it.node.Int("axis", 0), it.in(0).rank());
  const auto& indices = it.in(1).shape;
  if (!axis || !indices) return;
  shape->insert(shape->erase(shape->begin() + *axis), indices->begin(), indices->end());
  it.out().shape = std::move(shape);
}

void InferGatherElements(Inference& it) {
  KeepType(it);
  it.out().shape = it.in(1).shape;
}

std::optional<Shape> SizesOf(Inference& it, int input) {
  auto sizes = it.Vector(input);
  if (sizes)
    std::ranges::transform(*sizes, sizes->begin(),
                           [&](const Dim& size) { return it.AsSize(size); });
  return sizes;
}

void InferExpand(Inference& it) {
  const auto& in = KeepType(it);
  if (const auto target = SizesOf(it, 1); in && target) it.out().shape = Broadcast(*in, *target);
}

void InferTile(Inference& it) {
  const auto& in = KeepType(it);
  if (!in) return;
  const auto repeats = SizesOf(it, 1);
  Shape& out = it.out().shape.emplace(it.UnknownShape(std::ssize(*in)));
  if (!repeats || repeats->size() != in->size()) return;
  for (size_t axis = 0; axis < out.size(); ++axis) out[axis] = (*in)[axis] * (*repeats)[axis];
}

void InferPad(Inference& it) {
  const auto& in = KeepType(it);
  if (!in) return;
  const auto pads = PadsOf(it.node, it.shapes);
  Shape& out = it.out().shape.emplace(it.UnknownShape(std::ssize(*in)));
  for (size_t axis = 0; pads && axis < out.size(); ++axis) {
    out[axis] = Max((*in)[axis] + (*pads)[axis] + (*pads)[axis + out.size()], 0);
  }
}

void InferConstant(Inference& it) {
  if (const Tensor* tensor = it.node.TensorAttribute("value")) {
    it.out() = FactsOfTensor(*tensor);
    return;
  }
  InferWithOnnx(it);
  if (!IsTracked(it.out())) return;
  if (const Dims* values = it.node.Ints("value_ints")) it.out().elements = ToShape(*values);
  if (it.node.FindAttribute("value_int")) it.out().elements = Shape{it.node.Int("value_int", 0)};
}

void InferConstantOfShape(Inference& it) {
  const Tensor* value = it.node.TensorAttribute("value");
  it.out() = {.type = value ? value->type() : DataType::kFloat, .shape = SizesOf(it, 0)};
}

void InferRange(Inference& it) {
  KeepType(it);
  it.out().shape = it.UnknownShape(1);
  std::vector<Dim> bounds;
  for (int i = 0; i < 3; ++i) {
    const auto& elements = it.in(i).elements;
    if (!elements || elements->size() != 1) return InferWithOnnx(it);
    bounds.push_back(elements->front());
  }
  const int64_t step = bounds[2].constant().value_or(0);
  if (step == 0 || step == INT64_MIN) return;
  const Dim span = step > 0 ? bounds[1] - bounds[0] : bounds[0] - bounds[1];
  it.out().shape = {Max(FloorDiv(span + (std::abs(step) - 1), std::abs(step)), 0)};
}

void InferShape(Inference& it) {
  it.out() = {.type = DataType::kInt64, .shape = it.UnknownShape(1)};
  const auto& in = it.in(0).shape;
  if (!in) return;
  const int64_t rank = std::ssize(*in);
  const auto place = [&](int64_t index) {
    return std::clamp<int64_t>(index < 0 ? index + rank : index, 0, rank);
  };
  const int64_t start = place(it.node.Int("start", 0));
  const int64_t end = std::max(start, place(it.node.Int("end", rank)));
  it.out().shape = Shape{end - start};
  if (IsTracked(it.out())) it.out().elements.emplace(in->begin() + start, in->begin() + end);
}

void InferSize(Inference& it) {
  it.out() = {.type = DataType::kInt64, .shape = Shape()};
  it.out().elements = Shape{it.in(0).shape ? Product(*it.in(0).shape) : it.UnknownSize()};
}

// With float scales, runtimes round the sizes in their own ways: only exact products count.
void InferResize(Inference& it) {
  const auto& in = KeepType(it);
  if (!in) return;
  Shape& out = it.out().shape.emplace(it.UnknownShape(std::ssize(*in)));
  if (it.node.FindAttribute("axes") ||
      it.node.String("keep_aspect_ratio_policy", "stretch") != "stretch")
    return;
  if (const auto sizes = SizesOf(it, 3); sizes && sizes->size() == out.size()) {
    out = *sizes;
    return;
  }
  const Value* scales = it.node.input(it.opset >= since::kResizeRegion ? 2 : 1);
  const auto factors = scales && scales->constant() ? ToDoubles(*scales->constant()) : std::nullopt;
  if (!factors || factors->size() != out.size()) return;
  if (it.node.String("coordinate_transformation_mode", "") == "tf_crop_and_resize") return;
  for (size_t axis = 0; axis < out.size(); ++axis) {
    const double factor = (*factors)[axis];
    if (!(factor >= 1.0 / 64 && factor <= 1024) || factor * 64 != std::floor(factor * 64)) continue;
    out[axis] = FloorDiv((*in)[axis] * static_cast<int64_t>(factor * 64), 64);
  }
}

}  // namespace

void AddLayoutRules(RuleTable& table) {
  table.Add({"Concat"}, InferConcat);
  table.Add({"Constant"}, InferConstant);
  table.Add({"ConstantOfShape"}, InferConstantOfShape);
  table.Add({"Expand"}, InferExpand);
  table.Add({"Flatten"}, InferFlatten);
  table.Add({"Gather"}, InferGather);
  table.Add({"GatherElements"}, InferGatherElements);
  table.Add({"Identity"}, [](Inference& it) { it.out() = it.in(0); });
  table.Add({"Pad"}, InferPad);
  table.Add({"Range"}, InferRange);
  table.Add({"Reshape"}, InferReshape);
  table.Add({"Resize", "Upsample"}, InferResize);
  table.Add({"Shape"}, InferShape);
  table.Add({"Size"}, InferSize);
  table.Add({"Slice"}, InferSlice);
  table.Add({"Split"}, InferSplit);
  table.Add({"Squeeze", "Unsqueeze"}, InferSqueezing);
  table.Add({"Tile"}, InferTile);
  table.Add({"Transpose"}, InferTranspose);
}

}  // namespace onnxmill::internal
