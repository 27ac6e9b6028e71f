#include "passes/fusion/mask_facts.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "toolkit/shape/operands.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

constexpr int kMaxVisits = 200;
constexpr size_t kMaxLevels = 4;
constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<double> LevelsOf(const std::vector<double>& values) {
  std::vector<double> levels;
  for (const double value : values) {
    if (std::ranges::find(levels, value) == levels.end()) levels.push_back(value);
    if (std::isnan(value) || levels.size() > kMaxLevels) return {};
  }
  std::ranges::sort(levels);
  return levels;
}

uint64_t LongAxes(const Facts& facts) {
  if (!facts.shape || facts.rank() > 64) return ~uint64_t{0};
  uint64_t axes = 0;
  for (int back = 0; back < facts.rank(); ++back)
    axes |= static_cast<uint64_t>(facts.dim(-1 - back) != 1) << back;
  return axes;
}

// Whether both have those axes, with the same sizes.
bool AgreeAlong(uint64_t axes, const Facts& a, const Facts& b) {
  for (int back = 0; axes != 0; ++back, axes >>= 1) {
    if ((axes & 1) == 0) continue;
    if (back >= std::min(a.rank(), b.rank()) || a.dim(-1 - back) != b.dim(-1 - back)) return false;
  }
  return true;
}

// Only results that every type holds exactly, or that overflow it, are known.
double Store(double value, DataType type) {
  if (type == DataType::kBool) return value != 0;
  if (!IsFloat(type)) return value == 0 || value == 1 ? value : kUnknown;
  if (type == DataType::kFloat16 && std::abs(value) >= 65520) return value * kInfinity;
  return ToScalar(MakeScalar(type, value)).value_or(kUnknown);
}

double Evaluate(const Node& node, const std::vector<double>& in) {
  const std::string& op = node.op_type();
  if (op == "Cast") return in[0];
  if (op == "Not") return in[0] == 0;
  if (op == "Where") return in[0] != 0 ? in[1] : in[2];
  if (op == "Add") return in[0] + in[1];
  if (op == "Sub") return in[0] - in[1];
  if (op == "Mul" || op == "And") return in[0] * in[1];
  if (op == "Or") return std::max(in[0], in[1]);
  if (op == "Equal") return in[0] == in[1];
  if (op == "Less") return in[0] < in[1];
  if (op == "Greater") return in[0] > in[1];
  return op == "LessOrEqual" ? in[0] <= in[1] : in[0] >= in[1];
}

bool IsOrdering(const Node& node) {
  return node.IsAnyOf({"Greater", "GreaterOrEqual", "Less", "LessOrEqual"});
}

std::optional<MaskFacts::Triangle> FindTriangle(const std::vector<double>& values,
                                                const Dims& dims) {
  if (dims.size() < 2 || values.empty()) return std::nullopt;
  const int64_t columns = dims.back();
  const int64_t rows = dims.end()[-2];
  const double inside = values[0];
  const double outside = values[columns - 1];
  const int64_t edge = std::count(values.begin(), values.begin() + columns, inside) - 1;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (values[i] != (i % columns - i / columns % rows <= edge ? inside : outside))
      return std::nullopt;
  }
  return MaskFacts::Triangle{edge, inside, outside};
}

class Analyzer {
 public:
  explicit Analyzer(MatchContext& context) : context_(context) {}

  MaskFacts Of(const Value* value) {
    const Facts& facts = context_.facts(value);
    MaskFacts mask = ++visits_ <= kMaxVisits ? Infer(*value) : Opaque();
    if (mask.levels.empty() && facts.type == DataType::kBool) mask.levels = {0, 1};
    if (!mask.ramp) mask.varies &= mask.levels.size() == 1 ? 0 : LongAxes(facts);
    return mask;
  }

 private:
  static MaskFacts Opaque() { return {.varies = ~uint64_t{0}}; }

  static MaskFacts OfTensor(const Tensor* tensor) {
    MaskFacts mask = Opaque();
    const auto values = tensor ? ToDoubles(*tensor) : std::nullopt;
    if (values) mask.levels = LevelsOf(*values);
    if (mask.levels.size() == 2) mask.triangle = FindTriangle(*values, tensor->dims());
    return mask;
  }

  // The only element of an integer value.
  std::optional<Dim> NumberIn(const Value* value) const {
    const auto& elements = context_.facts(value).elements;
    return elements && elements->size() == 1 ? std::optional(elements->front()) : std::nullopt;
  }

  MaskFacts Infer(const Value& value) {
    const Node* node = value.producer();
    if (!node) return OfTensor(value.constant());
    if (node->Is("ConstantOfShape")) return OfTensor(node->TensorAttribute("value"));
    if (node->Is("Range") && NumberIn(node->input(2)) == Dim(1))
      return {.varies = MaskFacts::kColumns, .ramp = NumberIn(node->input(0))};
    if (node->Is("Trilu")) return OfTrilu(*node);
    if (node->Is("Expand")) return Broadcasted(node->input(0), *node);
    if (node->Is("Slice")) return OfSlice(*node);
    if (IsReshaping(*node)) return OfReshape(*node);
    if (node->IsAnyOf({"Gather", "GatherND", "Tile", "Transpose"}))
      return {.levels = Of(node->input(0)).levels, .varies = ~uint64_t{0}};
    if (IsOrdering(*node) ||
        node->IsAnyOf({"Add", "And", "Cast", "Equal", "Mul", "Not", "Or", "Sub", "Where"})) {
      return OfElementwise(*node);
    }
    return Opaque();
  }

  // A formula of the indices holds only along axes that are not stretched.
  MaskFacts Broadcasted(const Value* operand, const Node& node) {
    MaskFacts mask = Of(operand);
    const Facts& from = context_.facts(operand);
    const Facts& to = context_.facts(node.output());
    if (mask.ramp && !AgreeAlong(mask.varies, from, to)) mask.ramp.reset();
    if (!AgreeAlong(MaskFacts::kRows | MaskFacts::kColumns, from, to)) mask.triangle.reset();
    return mask;
  }

  MaskFacts OfTrilu(const Node& node) {
    const std::vector<double> levels = Of(node.input(0)).levels;
    const auto diagonal = node.input(1) ? NumberIn(node.input(1)) : Dim(0);
    MaskFacts mask = Opaque();
    if (levels.size() != 1 || !diagonal) return mask;
    mask.levels = LevelsOf({levels[0], 0});
    mask.triangle = node.Int("upper", 1) != 0 ? MaskFacts::Triangle{*diagonal - 1, 0, levels[0]}
                                              : MaskFacts::Triangle{*diagonal, levels[0], 0};
    return mask;
  }

  MaskFacts OfSlice(const Node& node) {
    MaskFacts mask = Of(node.input(0));
    const auto slices = SlicedAxes(node, context_.shapes);
    const auto from_front = [](const SlicedAxis& it) { return it.step == 1 && it.start == Dim(0); };
    if (slices && std::ranges::all_of(*slices, from_front)) return mask;
    return {.levels = std::move(mask.levels), .varies = mask.varies};
  }

  MaskFacts OfReshape(const Node& node) {
    const MaskFacts source = Of(node.input(0));
    const Facts& from = context_.facts(node.input(0));
    const Facts& to = context_.facts(node.output());
    MaskFacts mask{.levels = source.levels, .varies = LongAxes(to)};
    if (source.varies == LongAxes(from) && std::has_single_bit(mask.varies))
      mask.ramp = source.ramp;
    constexpr uint64_t kBoth = MaskFacts::kRows | MaskFacts::kColumns;
    if (AgreeAlong(kBoth, from, to)) {
      mask.triangle = source.triangle;
      if (!mask.ramp) mask.varies &= source.varies | ~kBoth;
    }
    return mask;
  }

  MaskFacts OfElementwise(const Node& node) {
    std::vector<MaskFacts> operands;
    MaskFacts mask;
    for (const Value* input : node.inputs()) {
      operands.push_back(Broadcasted(input, node));
      mask.varies |= operands.back().varies;
    }
    // In Where(Cast(x), a, x), x is taken only where it is 0.
    const Node* cast = node.Is("Where") ? node.input(0)->producer() : nullptr;
    if (cast && cast->Is("Cast") && cast->input(0) == node.input(2)) operands[2] = {.levels = {0}};

    mask.levels = CombineLevels(node, operands);
    mask.triangle = CombineTriangles(node, operands);
    if (IsOrdering(node)) CompareRamps(node, operands, mask);
    for (int i = 0; i < 2 && node.Is("Add"); ++i) {
      const auto shift = NumberIn(node.input(1 - i));
      if (operands[i].ramp && shift) mask.ramp = *operands[i].ramp + *shift;
    }
    return mask;
  }

  double Apply(const Node& node, const std::vector<double>& in) const {
    return Store(Evaluate(node, in), context_.facts(node.output()).type);
  }

  std::vector<double> CombineLevels(const Node& node,
                                    const std::vector<MaskFacts>& operands) const {
    size_t combinations = 1;
    for (const MaskFacts& operand : operands) combinations *= operand.levels.size();
    std::vector<double> results;
    for (size_t combination = 0; combination < combinations; ++combination) {
      std::vector<double> in;
      size_t rest = combination;
      for (const MaskFacts& operand : operands) {
        in.push_back(operand.levels[rest % operand.levels.size()]);
        rest /= operand.levels.size();
      }
      results.push_back(Apply(node, in));
    }
    return LevelsOf(results);
  }

  // Triangles with one edge, and uniform operands, give a triangle.
  std::optional<MaskFacts::Triangle> CombineTriangles(
      const Node& node, const std::vector<MaskFacts>& operands) const {
    std::optional<Dim> edge;
    std::vector<double> inside;
    std::vector<double> outside;
    for (const MaskFacts& operand : operands) {
      const bool is_uniform = operand.levels.size() == 1;
      if (!is_uniform && (!operand.triangle || (edge && *edge != operand.triangle->edge)))
        return std::nullopt;
      if (!is_uniform) edge = operand.triangle->edge;
      inside.push_back(is_uniform ? operand.levels[0] : operand.triangle->inside);
      outside.push_back(is_uniform ? operand.levels[0] : operand.triangle->outside);
    }
    if (!edge) return std::nullopt;
    MaskFacts::Triangle triangle{*edge, Apply(node, inside), Apply(node, outside)};
    if (std::isnan(triangle.inside) || std::isnan(triangle.outside)) return std::nullopt;
    return triangle;
  }

  void CompareRamps(const Node& node, const std::vector<MaskFacts>& operands,
                    MaskFacts& mask) const {
    // The node is true where low + gap <= high.
    const int low_index = node.op_type().starts_with("Less") ? 0 : 1;
    const MaskFacts& low = operands[low_index];
    const MaskFacts& high = operands[1 - low_index];
    const int gap = node.op_type().ends_with("OrEqual") ? 0 : 1;
    if (!high.ramp) return;
    if (const auto bound = NumberIn(node.input(low_index));
        bound && AlwaysAtMost(*bound + gap, *high.ramp))
      mask.levels = {1};
    if (!low.ramp) return;
    const Dim slack = *high.ramp - *low.ramp - gap;
    if (low.varies == MaskFacts::kColumns && high.varies == MaskFacts::kRows)
      mask.triangle = {slack, 1, 0};
    if (low.varies == MaskFacts::kRows && high.varies == MaskFacts::kColumns)
      mask.triangle = {0 - slack - 1, 0, 1};
  }

  MatchContext& context_;
  int visits_ = 0;
};

}  // namespace

MaskFacts AnalyzeMask(const Value* mask, MatchContext& context) {
  return Analyzer(context).Of(mask);
}

}  // namespace onnxmill::internal
