// An inspection for a terminal.

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/jobs/inspect/inspect.h"
#include "api/reports/table.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

constexpr size_t kMostRows = 10;
constexpr size_t kLongestCell = 70;

template <typename Item>
std::span<const Item> Head(const std::vector<Item>& items) {
  return std::span(items).first(std::min(items.size(), kMostRows));
}

std::string Shortened(const std::string& text) {
  return text.size() <= kLongestCell ? text : text.substr(0, kLongestCell - 3) + "...";
}

std::string Few(const std::vector<std::string>& names, size_t count) {
  const auto shown = std::span(names).first(std::min(names.size(), count));
  return absl::StrCat(absl::StrJoin(shown, ", "),
                      names.size() > count ? absl::StrCat(" (+", names.size() - count, ")") : "");
}

// `total` counts the rows that were left out too.
std::string Section(const Table& table, size_t total = 0) {
  const size_t shown = table.rows.size() - 1;
  if (shown == 0) return "";
  return absl::StrCat(
      "\n", TableToText(table),
      total > shown ? absl::StrCat("and ", total - shown, " more (--json lists all)\n") : "");
}

std::string Heading(const Inspection& it) {
  std::vector<std::string> opsets;
  opsets.reserve(it.opsets.size());
  for (const Opset& opset : it.opsets) {
    opsets.push_back(
        absl::StrCat(opset.domain.empty() ? "ai.onnx" : opset.domain, " ", opset.version));
  }
  return Printable(absl::StrCat("IR version ", it.ir_version,
                                "; opsets: ", absl::StrJoin(opsets, ", "),
                                it.producer.empty() ? "" : "; made by ", it.producer)) +
         "\n";
}

std::string Files(const Inspection& it) {
  Table table{"lr", {{"file", "size"}}};
  for (const SourceFile& file : Head(it.files)) {
    table.rows.push_back({file.path, FormatByteSize(file.info.size)});
  }
  for (const std::string& path : Head(it.absent_files)) table.rows.push_back({path, "absent"});
  return Section(table, it.files.size() + it.absent_files.size());
}

std::string Ports(const std::string& title, const std::vector<Inspection::Port>& ports) {
  Table table{"ll", {{title, "type"}}};
  for (const Inspection::Port& port : ports) {
    table.rows.push_back({port.name, port.type + (port.has_default ? " (has a default)" : "")});
  }
  return Section(table);
}

std::string Properties(const Inspection& it) {
  Table table{"ll", {{"property", "value"}}};
  for (const auto& [key, value] : Head(it.properties)) {
    table.rows.push_back({Shortened(key), Shortened(value)});
  }
  return Section(table, it.properties.size());
}

std::string Operators(const Inspection& it) {
  Table table{"lr", {{"operator", "nodes"}}};
  for (const auto& [name, count] : it.summary.operators) {
    table.rows.push_back({name, absl::StrCat(count)});
  }
  table.rows.push_back({"all nodes", absl::StrCat(it.summary.nodes)});
  if (it.functions > 0) table.rows.push_back({"functions", absl::StrCat(it.functions)});
  return Section(table);
}

std::string Bytes(const Inspection& it) {
  return Section({"lr",
                  {{"where the bytes are", "size"},
                   {"weights", FormatByteSize(it.weight_bytes)},
                   {"Constants", FormatByteSize(it.constant_bytes)},
                   {"metadata", FormatByteSize(it.metadata_bytes)},
                   {"structure", FormatByteSize(it.structure_bytes)}}});
}

std::string Weights(const Inspection& it) {
  Table table{"llrrl", {{"largest tensors", "type", "size", "uses", "also known as"}}};
  for (const Inspection::Weight& weight : Head(it.weights)) {
    table.rows.push_back(
        {weight.name,
         absl::StrCat(TypeName(weight.type), "[", absl::StrJoin(weight.dims, ","), "]"),
         FormatByteSize(weight.bytes), absl::StrCat(weight.uses), Few(weight.aliases, 1)});
  }
  return Section(table, it.weights.size());
}

std::string Duplicates(const Inspection& it) {
  if (it.duplicates.empty()) {
    return it.absent_files.empty() ? "\nno duplicates\n"
                                   : "\nduplicates can't be found without the data\n";
  }
  Table table{"lrr", {{"duplicates", "copies", "wasted"}}};
  for (const Inspection::Duplicates& group : Head(it.duplicates)) {
    table.rows.push_back({Few(group.names, 2), absl::StrCat(group.names.size()),
                          FormatByteSize(group.wasted_bytes())});
  }
  return absl::StrCat(Section(table, it.duplicates.size()), "duplicates take ",
                      FormatByteSize(it.duplicate_bytes()), " in all\n");
}

std::string Obstacles(const Inspection& it) {
  if (it.target.empty()) return "";
  if (it.obstacles.empty())
    return absl::StrCat("\nnothing is known to stand in the way of ", it.target, "\n");
  Table table{"lrll", {{"in the way of " + it.target, "nodes", "such as", "why"}}};
  for (const ObstacleGroup& group : it.obstacles) {
    table.rows.push_back(
        {group.op_type, absl::StrCat(group.nodes.size()), Shortened(group.nodes[0]), group.reason});
  }
  return absl::StrCat(Section(table), "`onnxmill optimize --target ", it.target,
                      "` rewrites what it can, and warns of the rest\n");
}

}  // namespace

std::string InspectionToText(const Inspection& inspection) {
  const Inspection& it = inspection;
  return absl::StrCat(Heading(it), Files(it), Ports("input", it.inputs),
                      Ports("output", it.outputs), Properties(it), Operators(it), Bytes(it),
                      Weights(it), Duplicates(it), Obstacles(it));
}

}  // namespace onnxmill::internal
