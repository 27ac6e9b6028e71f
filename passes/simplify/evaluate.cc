#include "passes/simplify/evaluate.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "passes/simplify/vouched.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/model.h"
#include "toolkit/pass/runtime.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/shape/movement.h"
#include "toolkit/shape/operands.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/value_recipes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

// Tracing costs sixteen bytes for each element.
constexpr int64_t kMaxTracedElements = 1 << 18;
constexpr int64_t kReadWholeBytes = 1 << 20;
// The elements that share a divisor, for a quotient to become a recipe.
constexpr int64_t kLeastSharing = 16;

const Tensor& InputOf(const Node& node, int index) { return *node.input(index)->constant(); }

// An omitted one is no tensor.
std::vector<Tensor> InputsOf(const Node& node) {
  std::vector<Tensor> inputs;
  for (const Value* input : node.inputs()) inputs.push_back(input ? *input->constant() : Tensor());
  return inputs;
}

std::vector<Tensor> SliceRecipe(const Node& node, ShapeAnalysis& shapes) {
  const auto slices = SlicedAxes(node, shapes);
  if (!slices) return {};
  Tensor tensor = InputOf(node, 0);
  for (const SlicedAxis& slice : *slices) {
    if (slice.step != 1 || !slice.size || !slice.size->constant() || !slice.start->constant())
      return {};
    const int64_t start = *slice.start->constant();
    tensor = Sliced(tensor, slice.axis, start, start + *slice.size->constant());
  }
  return {tensor};
}

std::vector<Tensor> SplitRecipes(const Node& node, int64_t axis, ShapeAnalysis& shapes) {
  const auto symbolic = SplitSizes(node, shapes);
  const auto sizes = symbolic ? ToDims(*symbolic) : std::nullopt;
  if (!sizes) return {};
  const Tensor& whole = InputOf(node, 0);
  std::vector<Tensor> parts;
  int64_t start = 0;
  for (int i = 0; i < node.output_count(); ++i) {
    if ((*sizes)[i] > whole.dims()[axis] - start) return {};
    if (node.output(i)) parts.push_back(Sliced(whole, axis, start, start + (*sizes)[i]));
    start += (*sizes)[i];
  }
  return start == whole.dims()[axis] ? parts : std::vector<Tensor>();
}

std::vector<Tensor> ConcatRecipe(const Node& node, int64_t axis, const Dims& dims) {
  std::vector<Tensor> parts;
  for (const Value* input : node.inputs()) {
    const Tensor& part = parts.emplace_back(*input->constant());
    Dims others = part.dims();
    if (others.size() != dims.size() || part.type() != parts[0].type()) return {};
    others[axis] = dims[axis];
    if (others != dims) return {};
  }
  return {Concatenated(parts, axis)};
}

// Rows that follow each other are a slice.
std::vector<Tensor> GatherRecipe(const Node& node, int64_t axis, const Dims& dims) {
  const auto rows = ToInts(InputOf(node, 1));
  if (!rows || rows->empty()) return {};
  const int64_t size = InputOf(node, 0).dims()[axis];
  const auto first = NormalizeAxis(rows->front(), size);
  for (int64_t i = 0; i < std::ssize(*rows); ++i) {
    if (!first || NormalizeAxis((*rows)[i], size) != *first + i) return {};
  }
  return {Sliced(InputOf(node, 0), axis, *first, *first + std::ssize(*rows)).Reshaped(dims)};
}

std::vector<Tensor> ScaledRecipe(const Tensor& whole, const Tensor& factors, const Dims& dims) {
  if (whole.dims() != dims || whole.type() != factors.type() || !IsFloat(whole.type()) ||
      whole.type() == DataType::kDouble || factors.element_count() > kMaxReadElements) {
    return {};
  }
  Dims padded(dims.size() - factors.rank(), 1);
  padded.insert(padded.end(), factors.dims().begin(), factors.dims().end());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (padded[axis] != 1 && padded[axis] != dims[axis]) return {};
  }
  return {Scaled(whole, factors.Reshaped(padded))};
}

std::vector<Tensor> ProductRecipe(const Node& node, const Dims& dims) {
  const int whole = InputOf(node, 0).dims() == dims ? 0 : 1;
  return ScaledRecipe(InputOf(node, whole), InputOf(node, 1 - whole), dims);
}

// A product with reciprocals may be off by a last bit, so it serves only where the exact quotient
// would take much memory.
std::vector<Tensor> QuotientRecipe(const Node& node, const Dims& dims) {
  const Tensor& dividend = InputOf(node, 0);
  const Tensor& divisors = InputOf(node, 1);
  if (dividend.type() != DataType::kFloat || dividend.byte_size() < kReadWholeBytes ||
      divisors.byte_size() > dividend.byte_size() / kLeastSharing)
    return {};
  std::optional<std::vector<double>> factors = ToDoubles(divisors);
  if (!factors) return {};
  for (double& factor : *factors) {
    factor = 1 / factor;
    if (!(std::abs(factor) >= FLT_MIN && std::abs(factor) <= FLT_MAX)) return {};
  }
  return ScaledRecipe(dividend, MakeTensor(divisors.type(), divisors.dims(), *factors), dims);
}

// The runtime's results for the node on these inputs, or none.
std::vector<Tensor> RunOn(const Node& node, const std::vector<Tensor>& inputs, Runtime& runtime) {
  const Model& source = node.graph().model();
  Model model;
  model.ir_version = source.ir_version;
  model.SetOpset("", source.opset());
  model.SetOpset(node.domain(), source.opset(node.domain()));
  Graph& graph = model.graph();
  graph.name = "fold";
  Node* copy = graph.AddNode(node.operation(), {});
  for (int i = 0; i < node.input_count(); ++i) {
    copy->SetInput(i, inputs[i] ? graph.AddInitializer(absl::StrCat("in", i), inputs[i]) : nullptr);
  }
  for (int i = 0; i < node.output_count(); ++i) {
    if (Value* output = copy->AddOutput(node.output(i) ? absl::StrCat("out", i) : ""))
      graph.AddOutput(output, {});
  }
  const auto session = runtime.Open(model);
  if (!session.ok()) return {};
  return (*session)->Run({}).value_or(std::vector<Tensor>());
}

absl::StatusOr<Tensor> Assemble(const Node& node, const std::vector<ElementSource>& sources,
                                const Dims& dims) {
  const DataType type = InputOf(node, 0).type();
  const int64_t width = BitWidth(type) / 8;
  std::vector<Tensor> inputs(node.input_count());
  std::string bytes(sources.size() * width, '\0');
  for (size_t i = 0, run = 0; i < sources.size(); i += run) {
    const auto [input, position] = sources[i];
    for (run = 1; i + run < sources.size(); ++run) {
      if (sources[i + run].input != input ||
          sources[i + run].position != position + static_cast<int64_t>(run))
        break;
    }
    Tensor& from = inputs[input];
    if (!from) from = InputOf(node, input);
    if (from.type() != type) return Tensor();
    if (!from.buffer() && from.byte_size() <= kReadWholeBytes) {
      MILL_ASSIGN_OR_RETURN(from, from.InMemory());
    }
    MILL_RETURN_IF_ERROR(from.ReadBytes(position * width, run * width, &bytes[i * width]));
  }
  return Tensor::FromBytes(type, dims, std::move(bytes));
}

std::optional<Tensor> Fill(const Node& node, const Dims& dims) {
  const Tensor value = FillOf(node);
  const auto element = value.element_count() == 1 && BitWidth(value.type()) >= 8
                           ? value.ReadAll()
                           : absl::UnknownError("");
  if (!element.ok()) return std::nullopt;
  std::string bytes;
  for (int64_t left = ElementCount(dims); left > 0; --left) bytes += *element;
  return Tensor::FromBytes(value.type(), dims, std::move(bytes));
}

std::optional<Tensor> IntegerRange(const Node& node, const Dims& dims) {
  const auto start = ToInts(InputOf(node, 0));
  const auto step = ToInts(InputOf(node, 2));
  if (!start || !step || start->size() != 1 || step->size() != 1) return std::nullopt;
  std::vector<int64_t> values(ElementCount(dims));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = start->front() + i * step->front();
  return MakeIntTensor(InputOf(node, 0).type(), dims, values);
}

}  // namespace

std::vector<Tensor> DescribeAsRecipes(const Node& node, ShapeAnalysis& shapes) {
  const Facts& result = shapes.Of(node.outputs()[0]);
  const auto dims = result.dims();
  if (!dims || !CheckedElementCount(*dims) || !node.input(0) || !node.is_standard()) return {};
  const Tensor& input = InputOf(node, 0);
  if (IsReshaping(node) && ElementCount(*dims) == input.element_count())
    return {input.Reshaped(*dims)};
  if (BitWidth(input.type()) < 8) return {};
  if (node.Is("Slice")) return SliceRecipe(node, shapes);
  if (node.Is("Mul")) return ProductRecipe(node, *dims);
  if (node.Is("Div")) return QuotientRecipe(node, *dims);
  if (node.Is("Cast") && IsFloat(input.type()) && IsFloat(result.type))
    return {Converted(input, result.type)};
  if (const auto permutation = node.Is("Transpose") ? PermutationOf(node, shapes) : std::nullopt) {
    return {Transposed(input, *permutation)};
  }
  const auto axis = NormalizeAxis(node.Int("axis", 0), input.rank());
  if (axis && node.Is("Split")) return SplitRecipes(node, *axis, shapes);
  if (axis && node.Is("Concat")) return ConcatRecipe(node, *axis, *dims);
  if (axis && node.Is("Gather")) return GatherRecipe(node, *axis, *dims);
  return {};
}

absl::StatusOr<std::vector<Tensor>> Evaluate(const Node& node, ShapeAnalysis& shapes) {
  std::vector<Tensor> none;
  const Facts& result = shapes.Of(node.output());
  const auto dims = result.dims();
  if (!dims || node.output_count() != 1 || BitWidth(result.type) < 8 ||
      CheckedElementCount(*dims).value_or(INT64_MAX) > kMaxTracedElements) {
    return none;
  }
  std::optional<Tensor> tensor;
  if (node.Is("ConstantOfShape")) {
    tensor = Fill(node, *dims);
  } else if (node.Is("Range")) {
    tensor = IntegerRange(node, *dims);
  } else if (const auto sources = TraceElements(node, 0, *dims, shapes)) {
    MILL_ASSIGN_OR_RETURN(tensor, Assemble(node, *sources, *dims));
  } else if (std::ranges::all_of(node.inputs(), ConstantOf)) {
    tensor = EvaluateElementwise(node, InputsOf(node), result.type);
  }
  return tensor && *tensor ? std::vector{*tensor} : none;
}

std::vector<Tensor> EvaluateInRuntime(const Node& node, Runtime& runtime) {
  if (!IsVouchedFor(node)) return {};
  return RunOn(node, InputsOf(node), runtime);
}

std::vector<Tensor> ReduceInSlabs(const Node& node, int64_t slab_bytes, ShapeAnalysis& shapes,
                                  Runtime& runtime) {
  const std::optional<Dims> dims = shapes.Of(node.output()).dims();
  std::vector<Tensor> inputs = InputsOf(node);
  const Tensor whole = inputs[0];
  if (!dims || std::ssize(*dims) != whole.rank() || !IsFloat(whole.type()) || !IsVouchedFor(node))
    return {};
  const int axis = static_cast<int>(std::ranges::max_element(*dims) - dims->begin());
  const int64_t length = whole.dims()[axis];
  const int64_t step = slab_bytes / (whole.byte_size() / length);
  if ((*dims)[axis] != length || step == 0) return {};
  std::vector<Tensor> parts;
  for (int64_t first = 0; first < length; first += step) {
    inputs[0] = Sliced(whole, axis, first, std::min(first + step, length));
    const std::vector<Tensor> part = RunOn(node, inputs, runtime);
    if (part.size() != 1) return {};
    parts.push_back(part[0]);
  }
  return {Concatenated(parts, axis)};
}

}  // namespace onnxmill::internal
