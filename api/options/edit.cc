#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "api/options/table.h"

namespace onnxmill::internal {
namespace {

// Splits at the last `mark`, since the name before it is the model's and may hold anything.
absl::StatusOr<std::pair<std::string, std::string_view>> SplitName(std::string_view text, char mark,
                                                                   std::string_view example) {
  const size_t place = text.rfind(mark);
  if (place == std::string_view::npos || place == 0)
    return UsageError("'", text, "' is not of the form ", example);
  return std::pair(std::string(text.substr(0, place)), text.substr(place + 1));
}

absl::StatusOr<RequestedDim> ParseDim(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text == "?" || text == "-1") return RequestedDim();
  if (!text.empty() && (absl::ascii_isalpha(text[0]) || text[0] == '_'))
    return RequestedDim{.name = std::string(text)};
  const absl::StatusOr<int64_t> size = ParseInteger(text, 0, INT32_MAX);
  if (!size.ok()) return UsageError("'", text, "' is not a size, a name or '?'");
  return RequestedDim{.size = *size};
}

template <typename Request>
absl::Status AddOnce(std::string name, Request request,
                     std::vector<std::pair<std::string, Request>>& requests) {
  if (std::ranges::any_of(requests, [&](const auto& it) { return it.first == name; }))
    return UsageError("'", name, "' is given twice");
  requests.emplace_back(std::move(name), std::move(request));
  return absl::OkStatus();
}

absl::Status SetInputShape(Options& options, std::string_view text) {
  MILL_ASSIGN_OR_RETURN(const auto parts, SplitName(text, ':', "name:1,3,224,224"));
  std::vector<RequestedDim> shape;
  for (const std::string_view dim : absl::StrSplit(parts.second, ',')) {
    if (parts.second.empty()) break;  // A scalar.
    MILL_ASSIGN_OR_RETURN(shape.emplace_back(), ParseDim(dim));
  }
  return AddOnce(parts.first, std::move(shape), options.passes.edit.input_shapes);
}

absl::Status AddDim(Options& options, std::string_view text) {
  MILL_ASSIGN_OR_RETURN(const auto parts, SplitName(text, '=', "batch=1"));
  MILL_ASSIGN_OR_RETURN(RequestedDim dim, ParseDim(parts.second));
  return AddOnce(parts.first, std::move(dim), options.passes.edit.dims);
}

absl::Status SetEditedDims(Options& options, std::string_view text) {
  const std::vector<std::string> items = ParseAssignments(text);
  if (items.empty()) return UsageError("it needs a NAME=DIM, such as batch=1");
  for (const std::string& item : items) MILL_RETURN_IF_ERROR(AddDim(options, item));
  return absl::OkStatus();
}

absl::Status SetRename(Options& options, std::string_view text) {
  MILL_ASSIGN_OR_RETURN(const auto parts, SplitName(text, '=', "old=new"));
  if (parts.second.empty()) return UsageError("'", text, "' lacks the new name");
  auto& renames = options.passes.edit.renames;
  if (std::ranges::any_of(renames, [&](const auto& it) { return it.second == parts.second; }))
    return UsageError("two values can't both be called '", parts.second, "'");
  return AddOnce(parts.first, std::string(parts.second), renames);
}

absl::Status AddNames(std::string_view text, std::vector<std::string>& names) {
  const std::vector<std::string> more = ParseList(text);
  if (more.empty()) return UsageError("the list is empty");
  for (const std::string& name : more) {
    if (std::ranges::count(names, name) > 0) return UsageError("'", name, "' is given twice");
    names.push_back(name);
  }
  return absl::OkStatus();
}

}  // namespace

void AddEditFlags(FlagTable& table) {
  table.StartGroup("Editing");
  table
      .Add("input-shape", "NAME:DIMS", "Set an input's shape, as in image:N,3,224,224",
           SetInputShape)
      .repeatable = true;
  table.Add("dim", "NAME=DIM", "Fix or rename a dimension everywhere, as in batch=1", SetEditedDims)
      .repeatable = true;
  table
      .Add("inputs", "LIST", "Start the model at these values",
           [](Options& o, std::string_view text) { return AddNames(text, o.passes.edit.inputs); })
      .repeatable = true;
  table
      .Add("outputs", "LIST", "End the model at these values",
           [](Options& o, std::string_view text) { return AddNames(text, o.passes.edit.outputs); })
      .repeatable = true;
  table.Add("rename", "OLD=NEW", "Rename an input, an output or another value", SetRename)
      .repeatable = true;
  table.AddSwitch("freeze-inputs", "Turn the inputs that have a default into constants",
                  [](Options& o) -> bool& { return o.passes.edit.freeze_inputs; });
}

}  // namespace onnxmill::internal
