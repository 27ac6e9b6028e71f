#include "io/write/journal.h"

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal::io {
namespace {

constexpr std::string_view kHeading = "onnxmill journal ";
constexpr int kVersion = 1;

bool ParseName(std::string_view text, std::string& name) {
  return absl::CUnescape(text, &name) && !name.empty() &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string::npos;
}

}  // namespace

std::string FormatJournal(const Journal& journal) {
  std::string text = absl::StrCat(kHeading, kVersion, "\n");
  for (const std::string& name : journal.models) {
    absl::StrAppend(&text, "model\t", absl::CEscape(name), "\n");
  }
  for (const Journal::Candidate& it : journal.candidates) {
    absl::StrAppend(&text, "file\t", absl::CEscape(it.name), "\t", it.inode, "\t", it.size, "\t",
                    it.modified_ns, "\n");
  }
  return text;
}

absl::StatusOr<Journal> ParseJournal(std::string_view text) {
  Journal journal;
  std::vector<std::string_view> lines = absl::StrSplit(text, '\n');
  lines.pop_back();
  int version = 0;
  if (lines.empty() || !absl::ConsumePrefix(&lines[0], kHeading)) return journal;
  if (!absl::SimpleAtoi(lines[0], &version) || version != kVersion) {
    return IoError("the journal is of version ", lines[0]);
  }
  for (const std::string_view line : lines) {
    const std::vector<std::string_view> words = absl::StrSplit(line, '\t');
    Journal::Candidate it;
    if (words.size() < 2 || !ParseName(words[1], it.name)) continue;
    if (words[0] == "model") journal.models.push_back(it.name);
    if (words[0] == "file" && words.size() == 5 && absl::SimpleAtoi(words[2], &it.inode) &&
        absl::SimpleAtoi(words[3], &it.size) && absl::SimpleAtoi(words[4], &it.modified_ns)) {
      journal.candidates.push_back(std::move(it));
    }
  }
  return journal;
}

}  // namespace onnxmill::internal::io
