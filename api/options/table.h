#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/options/flag.h"
#include "api/options/options.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

// What the files that declare flags share.
namespace onnxmill::internal {

class FlagTable {
 public:
  using Setter = decltype(Flag::set);

  // Applies to the flags added after it. No commands stands for all.
  void StartGroup(std::string title, std::vector<std::string> commands);
  // For the commands that change models.
  void StartGroup(std::string title) {
    StartGroup(std::move(title), {"optimize", "convert", "zoo"});
  }

  // The reference lasts until the next flag is added.
  Flag& Add(std::string name, std::string value_name, std::string help, Setter set);
  // `set` is given the index of the value among `choices`.
  Flag& AddChoice(std::string name, std::string value_name, std::string help,
                  const std::vector<std::string>& choices, void (*set)(Options&, int index));
  Flag& AddSwitch(std::string name, std::string help, bool& (*field)(Options&));

  std::vector<Flag> Take() && { return std::move(flags_); }

 private:
  std::string group_;
  std::vector<std::string> commands_;
  std::vector<Flag> flags_;
};

// For a setter: `return Store(ParseByteSize(text), options.field);`
template <typename Parsed, typename Field>
absl::Status Store(absl::StatusOr<Parsed> parsed, Field& field) {
  MILL_ASSIGN_OR_RETURN(field, std::move(parsed));
  return absl::OkStatus();
}

absl::StatusOr<bool> ParseBool(std::string_view text);
absl::StatusOr<int64_t> ParseInteger(std::string_view text, int64_t lowest,
                                     int64_t highest = INT64_MAX);
// Finite and not negative.
absl::StatusOr<double> ParseAmount(std::string_view text);
// Anything but the empty string.
absl::StatusOr<std::string> ParsePath(std::string_view text);
// Checks that RE2 takes it.
absl::StatusOr<std::string> ParsePattern(std::string_view text);
// Separated by commas.
std::vector<std::string> ParseList(std::string_view text);
// A list of NAME=VALUE, in which names may hold commas: "Max(1,n)=4, m=2" has two items.
std::vector<std::string> ParseAssignments(std::string_view text);
// A number of bytes to work in.
absl::StatusOr<int64_t> ParseMemorySize(std::string_view text);
// Reads a list of NAME=SIZE.
absl::Status StoreSizes(std::string_view text, std::map<std::string, int64_t>& sizes);
// The index of `text` among `names`.
absl::StatusOr<int> ParseChoiceIndex(std::string_view text, const std::vector<std::string>& names);

// For choices that are in the order of the enumerators.
template <typename Enum>
void StoreChoice(int index, Enum& field) {
  field = static_cast<Enum>(index);
}

void AddCheckFlags(FlagTable& table);
void AddEditFlags(FlagTable& table);
void AddFusionFlags(FlagTable& table);
void AddGeneralFlags(FlagTable& table);
void AddGenerationFlags(FlagTable& table);
void AddPipelineFlags(FlagTable& table);
void AddPrecisionFlags(FlagTable& table);
void AddQuantizeFlags(FlagTable& table);
void AddReportFlags(FlagTable& table);
void AddSaveFlags(FlagTable& table);
void AddTrainingFlags(FlagTable& table);
void AddZooFlags(FlagTable& table);

}  // namespace onnxmill::internal
