#include "api/reports/render.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "api/jobs/diff/diff.h"
#include "api/reports/html.h"
#include "toolkit/base/text.h"
#include "toolkit/ir/qualified_type.h"

namespace onnxmill::internal {
namespace {

using Nodes = std::vector<const Node*>;

constexpr size_t kRowsInText = 10;
constexpr size_t kOperatorsInRegion = 3;
constexpr std::string_view kOfSizes[] = {"Cast",  "Concat", "Constant", "Gather",
                                         "Shape", "Slice",  "Squeeze",  "Unsqueeze"};

std::string OperatorName(const Node& node) {
  return node.is_exit() ? "(outputs)" : QualifiedType(node);
}

std::string NodeName(const Node& node) {
  return node.is_exit() ? node.graph().name : LabelOf(node);
}

// "2 MatMul, Add".
std::string ListOperators(const Nodes& nodes) {
  std::vector<std::string> order;
  std::map<std::string, int64_t> counts;
  for (const Node* node : nodes) {
    const std::string name = node->is_exit() ? OperatorName(*node) : node->op_type();
    if (counts[name]++ == 0) order.push_back(name);
  }
  // Nodes that only compute sizes say little.
  std::ranges::stable_sort(
      order, {}, [](const std::string& name) { return std::ranges::count(kOfSizes, name); });
  const bool is_cut = order.size() > kOperatorsInRegion;
  if (is_cut) order.resize(kOperatorsInRegion);
  for (std::string& name : order) {
    if (const int64_t count = counts[name]; count > 1) name = absl::StrCat(count, " ", name);
  }
  if (is_cut) order.push_back(absl::StrCat("... (", nodes.size(), " in all)"));
  return nodes.empty() ? "nothing" : absl::StrJoin(order, ", ");
}

// The layers of a model repeat the same change, so equal ones share a row.
Table RegionTable(const std::vector<Region>& regions) {
  Table table{"rlll", {{"regions", "in A", "in B", "the first is at"}}};
  std::map<std::pair<std::string, std::string>, std::pair<size_t, int64_t>> rows;
  for (const Region& region : regions) {
    const std::string a = ListOperators(region.a);
    std::string b = ListOperators(region.b);
    if (a == b) b += region.is_rewired ? ", reading other values" : ", changed";
    auto& [row, count] = rows[{a, b}];
    if (count++ == 0) {
      row = table.rows.size();
      table.rows.push_back({"", a, b, NodeName(*(region.a.empty() ? region.b : region.a).back())});
    }
    table.rows[row][0] = absl::StrCat(count);
  }
  return table;
}

std::string WeightName(const WeightChange& it) {
  if (!it.a || !it.b || it.name_a == it.name_b) return it.a ? it.name_a : it.name_b;
  return absl::StrCat(it.name_a, " -> ", it.name_b);
}

Table WeightTable(const WeightChanges& weights) {
  Table table{"lllrr", {{"weight", "in A", "in B", "relative error", "largest error"}}};
  const auto number = [](std::optional<double> it) {
    return it ? absl::StrFormat("%.2e", *it) : "";
  };
  const auto type = [](const Tensor& it) { return it ? Describe(it) : "absent"; };
  for (const WeightChange& it : weights.changed) {
    table.rows.push_back({WeightName(it), type(it.a), type(it.b), number(it.relative_error),
                          number(it.largest_error)});
  }
  return table;
}

// Those whose counts differ.
std::map<std::string, std::array<int64_t, 2>> OperatorCounts(const ModelDifference& it) {
  std::map<std::string, std::array<int64_t, 2>> counts;
  for (const int side : {0, 1}) {
    for (const auto& [name, count] : it.summaries[side].operators) counts[name][side] = count;
  }
  std::erase_if(counts, [](const auto& entry) { return entry.second[0] == entry.second[1]; });
  return counts;
}

Table CountTable(const ModelDifference& it) {
  Table table{"lrr", {{"", "A", "B"}}};
  for (const auto& [name, count] : OperatorCounts(it))
    table.rows.push_back({name, absl::StrCat(count[0]), absl::StrCat(count[1])});
  const auto& [a, b] = it.summaries;
  table.rows.push_back({"all nodes", absl::StrCat(a.nodes), absl::StrCat(b.nodes)});
  table.rows.push_back({"size", FormatByteSize(a.bytes), FormatByteSize(b.bytes)});
  return table;
}

std::vector<std::string> Findings(const ModelDifference& it) {
  std::vector<std::string> lines = it.interface;
  if (lines.empty()) lines.emplace_back("the interface is the same");
  lines.insert(lines.end(), it.opsets.begin(), it.opsets.end());
  const size_t regions = it.regions.size();
  lines.push_back(regions == 0 ? "the graph is the same"
                               : absl::StrCat("the graph differs in ", regions,
                                              regions == 1 ? " region" : " regions"));
  lines.push_back(
      absl::StrCat("weights: ", it.weights.same, " the same, ", it.weights.changed.size(), " not"));
  return lines;
}

std::string ToText(const ModelDifference& it) {
  std::string text = TableToText(CountTable(it)) + "\n";
  for (const Table& table : {RegionTable(it.regions), WeightTable(it.weights)}) {
    if (table.rows.size() > 1) absl::StrAppend(&text, FirstRowsToText(table, kRowsInText), "\n");
  }
  for (const std::string& line : Findings(it)) absl::StrAppend(&text, Printable(line), "\n");
  return text;
}

std::string ToHtml(const ModelDifference& it) {
  std::vector<BarPair> operators, errors;
  for (const auto& [name, count] : OperatorCounts(it)) {
    operators.push_back({name, CountBar(count[0]), CountBar(count[1]),
                         static_cast<double>(std::abs(count[0] - count[1]))});
  }
  for (const WeightChange& weight : it.weights.changed) {
    if (const auto error = weight.relative_error)
      errors.push_back({WeightName(weight),
                        {},
                        {std::min(*error, 1e9), absl::StrFormat("%.2e", *error)},
                        *error});
  }
  const BarPair size{"all files", SizeBar(it.summaries[0].bytes), SizeBar(it.summaries[1].bytes),
                     0};
  return HtmlPage(absl::StrCat("A: ", it.names[0], ", B: ", it.names[1]),
                  absl::StrCat(ListToHtml(Findings(it)), "<div class=charts>\n",
                               Chart("Size", "A", "B", {size}),
                               Chart("Operators that differ", "A", "B", std::move(operators)),
                               Chart("Weights", "", "relative error", std::move(errors)),
                               "</div>\n", TableToHtml("Regions", RegionTable(it.regions)),
                               TableToHtml("Operators", CountTable(it)),
                               TableToHtml("Weights", WeightTable(it.weights))));
}

Json RegionToJson(const Region& region) {
  const auto node = [](const Node* it) {
    return Json::Object().Set("name", NodeName(*it)).Set("operator", OperatorName(*it));
  };
  return Json::Object()
      .Set("a", ArrayOf(region.a, node))
      .Set("b", ArrayOf(region.b, node))
      .Set("rewired", region.is_rewired);
}

Json WeightToJson(const WeightChange& it) {
  const auto side = [](const std::string& name, const Tensor& tensor) {
    return tensor ? Json::Object().Set("name", name).Set("type", Describe(tensor)) : Json();
  };
  return Json::Object()
      .Set("a", side(it.name_a, it.a))
      .Set("b", side(it.name_b, it.b))
      .Set("relative_error", it.relative_error ? Json(*it.relative_error) : Json())
      .Set("largest_error", it.largest_error ? Json(*it.largest_error) : Json());
}

Json ToJson(const ModelDifference& it) {
  return Json::Object()
      .Set("same", it.is_empty())
      .Set("a", SummaryToJson(it.summaries[0]).Set("path", it.names[0]))
      .Set("b", SummaryToJson(it.summaries[1]).Set("path", it.names[1]))
      .Set("interface", ArrayOf(it.interface))
      .Set("opsets", ArrayOf(it.opsets))
      .Set("regions", ArrayOf(it.regions, RegionToJson))
      .Set("same_weights", it.weights.same)
      .Set("weights", ArrayOf(it.weights.changed, WeightToJson));
}

}  // namespace

Rendering Render(const ModelDifference& difference) {
  return {.text = ToText(difference),
          .json = ToJson(difference).ToString(),
          .html = ToHtml(difference)};
}

}  // namespace onnxmill::internal
