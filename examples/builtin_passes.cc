// Two of onnxmill's own passes, written with the public headers alone: merge-casts as patterns, and
// drop-zero-states as a pass. A test holds them to the results of the built-in ones.
//
// Usage: builtin_passes merge-casts|drop-zero-states IN OUT

#include <algorithm>
#include <iostream>
#include <set>

#include "onnxmill/onnxmill.h"

using onnxmill::DataType;

// What it takes to tell whether one type holds every value of another.
struct Numbers {
  int digits;    // Binary ones.
  int exponent;  // Its bits; 0 for an integer.
  bool is_signed;
};

std::optional<Numbers> NumbersOf(DataType type) {
  using enum DataType;
  const std::map<DataType, Numbers> table = {
      {kBool, {1, 0, false}},    {kUint8, {8, 0, false}},   {kInt8, {7, 0, true}},
      {kUint16, {16, 0, false}}, {kInt16, {15, 0, true}},   {kUint32, {32, 0, false}},
      {kInt32, {31, 0, true}},   {kUint64, {64, 0, false}}, {kInt64, {63, 0, true}},
      {kFloat16, {11, 5, true}}, {kBfloat16, {8, 8, true}}, {kFloat, {24, 8, true}},
      {kDouble, {53, 11, true}}};
  return table.contains(type) ? std::optional(table.at(type)) : std::nullopt;
}

bool Holds(const Numbers& wide, const Numbers& narrow) {
  return wide.digits >= narrow.digits && wide.exponent >= narrow.exponent &&
         (wide.is_signed || !narrow.is_signed);
}

void MatchCastLike(onnxmill::Node node, onnxmill::Patch& patch) {
  const DataType type = patch.TypeOf(node.input(1));
  if (type == DataType::kUndefined) return patch.Decline("the type is not known");
  onnxmill::Attributes attributes = node.attributes();
  attributes["to"] = static_cast<int64_t>(type);
  patch.Replace(node.output(), patch.Add("Cast", {node.input(0)}, attributes));
}

void MatchCast(onnxmill::Node node, onnxmill::Patch& patch) {
  const DataType result = patch.TypeOf(node.output());
  if (patch.TypeOf(node.input(0)) == result) return patch.Replace(node.output(), node.input(0));
  const std::optional<onnxmill::Node> inner = node.input(0).producer();
  if (!inner || inner->op() != "Cast") return;
  const onnxmill::Value source = inner->input(0);
  const auto from = NumbersOf(patch.TypeOf(source));
  const auto middle = NumbersOf(patch.TypeOf(node.input(0)));
  const auto to = NumbersOf(result);
  if (!from || !middle || !to || !Holds(*middle, *from))
    return patch.Decline("the first Cast may change a value");
  if (middle->exponent > 0 && from->exponent == 0 && to->exponent == 0 && to->digits > 1 &&
      !Holds(*to, *from))
    return patch.Decline("the range may overflow");
  patch.Replace(node.output(), patch.TypeOf(source) == result
                                   ? source
                                   : patch.Add("Cast", {source}, node.attributes()));
}

bool IsZeros(const onnxmill::Tensor& tensor) {
  const auto values = tensor.ToDoubles();
  return values.ok() && std::ranges::count(*values, 0) == std::ssize(*values);
}

bool IsZeros(onnxmill::Value value) {
  const std::set<std::string> keeping = {"Cast",    "Expand", "Reshape",   "Slice",
                                         "Squeeze", "Tile",   "Transpose", "Unsqueeze"};
  std::optional<onnxmill::Node> node = value.producer();
  for (; node && keeping.contains(node->op()); node = value.producer()) value = node->input(0);
  if (const auto weight = value.weight()) return IsZeros(*weight);
  if (!node || node->op() != "ConstantOfShape") return false;
  const auto fill = node->attribute("value");
  return !fill || IsZeros(std::get<onnxmill::Tensor>(*fill));
}

absl::Status DropZeroStates(onnxmill::Graph graph) {
  for (const onnxmill::Node node : graph.nodes()) {
    for (const auto& [attribute, subgraph] : graph.Subgraphs(node)) {
      if (absl::Status status = DropZeroStates(subgraph); !status.ok()) return status;
    }
    if (node.op() != "LSTM" && node.op() != "GRU" && node.op() != "RNN") continue;
    for (const int index : {5, 6}) {
      const onnxmill::Value state = node.input(index);
      if (!IsZeros(state)) continue;
      graph.SetInput(node, index, {});
      graph.Note("'" + state.name() + "' is all zeros");
      const std::optional<onnxmill::Node> maker = state.producer();
      if (maker && state.users().empty() && !state.is_output()) graph.Remove(*maker);
    }
  }
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  onnxmill::Options options;
  options.Add(onnxmill::Pattern{"cast-like", "CastLike", MatchCastLike})
      .Add(onnxmill::Pattern{"casts", "Cast", MatchCast})
      .Add(onnxmill::Pass{"states", DropZeroStates})
      .Set("passes", std::string_view(argv[1]) == "merge-casts" ? "cast-like,casts" : "states");
  const auto report = onnxmill::Optimize(argv[2], argv[3], options);
  std::cout << (report.ok() ? report->text : report.status().ToString());
  return report.ok() ? 0 : 1;
}
