#include "api/options/table.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"

namespace onnxmill::internal {

void FlagTable::StartGroup(std::string title, std::vector<std::string> commands) {
  group_ = std::move(title);
  commands_ = std::move(commands);
}

Flag& FlagTable::Add(std::string name, std::string value_name, std::string help, Setter set) {
  return flags_.emplace_back(std::move(name), std::move(value_name), std::move(help),
                             std::move(set), group_, commands_);
}

Flag& FlagTable::AddChoice(std::string name, std::string value_name, std::string help,
                           const std::vector<std::string>& choices, void (*set)(Options&, int)) {
  Flag& flag = Add(std::move(name), std::move(value_name), std::move(help),
                   [choices, set](Options& options, std::string_view text) -> absl::Status {
                     MILL_ASSIGN_OR_RETURN(const int index, ParseChoiceIndex(text, choices));
                     set(options, index);
                     return absl::OkStatus();
                   });
  flag.choices = choices;
  return flag;
}

Flag& FlagTable::AddSwitch(std::string name, std::string help, bool& (*field)(Options&)) {
  return Add(std::move(name), "", std::move(help),
             [field](Options& options, std::string_view text) {
               return Store(ParseBool(text), field(options));
             });
}

absl::StatusOr<bool> ParseBool(std::string_view text) {
  if (bool value = false; absl::SimpleAtob(text, &value)) return value;
  return UsageError("'", text, "' is neither true nor false");
}

absl::StatusOr<int64_t> ParseInteger(std::string_view text, int64_t lowest, int64_t highest) {
  if (int64_t value = 0; absl::SimpleAtoi(text, &value) && value >= lowest && value <= highest)
    return value;
  return UsageError("'", text, "' is not a whole number ",
                    highest == INT64_MAX ? absl::StrCat("of at least ", lowest)
                                         : absl::StrCat("from ", lowest, " to ", highest));
}

absl::StatusOr<double> ParseAmount(std::string_view text) {
  if (double value = 0; absl::SimpleAtod(text, &value) && std::isfinite(value) && value >= 0)
    return value;
  return UsageError("'", text, "' is not a number of at least 0");
}

absl::StatusOr<std::string> ParsePath(std::string_view text) {
  if (text.empty()) return UsageError("the path is empty");
  return std::string(text);
}

absl::StatusOr<std::string> ParsePattern(std::string_view text) {
  const RE2 expression(text, RE2::Quiet);
  if (!expression.ok())
    return UsageError("'", text, "' is not a regular expression: ", expression.error());
  return std::string(text);
}

std::vector<std::string> ParseList(std::string_view text) {
  std::vector<std::string> items = absl::StrSplit(text, ',', absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

std::vector<std::string> ParseAssignments(std::string_view text) {
  constexpr std::string_view kSeparators = ", \t\n\v\f\r";
  std::vector<std::string> items;
  for (size_t begin = text.find_first_not_of(kSeparators); begin < text.size();) {
    // An item ends at the first comma after its '=', unless no other '=' follows.
    size_t end = text.find(',', text.find('=', begin));
    if (text.find('=', end) == std::string_view::npos) end = text.size();
    const std::string_view item = text.substr(begin, end - begin);
    items.emplace_back(item.substr(0, item.find_last_not_of(kSeparators) + 1));
    begin = text.find_first_not_of(kSeparators, end);
  }
  return items;
}

absl::StatusOr<int64_t> ParseMemorySize(std::string_view text) {
  MILL_ASSIGN_OR_RETURN(const int64_t bytes, ParseByteSize(text));
  if (bytes < 1'000'000) return UsageError("'", text, "' is less than 1MiB");
  return bytes;
}

absl::Status StoreSizes(std::string_view text, std::map<std::string, int64_t>& sizes) {
  for (const std::string& item : ParseAssignments(text)) {
    const size_t equals = item.rfind('=');
    if (equals == std::string::npos) return UsageError("'", item, "' is not NAME=SIZE");
    MILL_RETURN_IF_ERROR(
        Store(ParseInteger(item.substr(equals + 1), 0, INT32_MAX), sizes[item.substr(0, equals)]));
  }
  return absl::OkStatus();
}

absl::StatusOr<int> ParseChoiceIndex(std::string_view text, const std::vector<std::string>& names) {
  const auto found = std::ranges::find(names, text);
  if (found == names.end())
    return UsageError("'", text, "' is not one of ", absl::StrJoin(names, ", "));
  return static_cast<int>(found - names.begin());
}

}  // namespace onnxmill::internal
