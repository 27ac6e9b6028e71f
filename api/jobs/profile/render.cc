#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "api/jobs/profile/profile.h"
#include "api/reports/html.h"
#include "api/reports/json.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

using Profiles = std::vector<Profile>;
template <typename Entry>
using Breakdown = std::map<std::string, Entry> Profile::*;

constexpr size_t kRowsInText = 10;

double Weight(const Profile::Time& it) { return it.seconds; }
double Weight(const Profile::Work& it) { return static_cast<double>(it.operations); }

// A row for each name that any model has, with an entry for each model. The heaviest come first.
template <typename Entry>
std::vector<std::pair<std::string, std::vector<Entry>>> Ranked(const Profiles& profiles,
                                                               Breakdown<Entry> part) {
  std::map<std::string, std::vector<Entry>> merged;
  for (size_t i = 0; i < profiles.size(); ++i) {
    for (const auto& [name, entry] : profiles[i].*part)
      merged.try_emplace(name, profiles.size()).first->second[i] = entry;
  }
  std::vector<std::pair<std::string, std::vector<Entry>>> rows(merged.begin(), merged.end());
  std::ranges::stable_sort(rows, {}, [](const auto& it) {
    return -std::max(Weight(it.second.front()), Weight(it.second.back()));
  });
  return rows;
}

std::string Label(const Profiles& profiles, size_t index) {
  return profiles.size() == 1 ? "" : index == 0 ? "A" : "B";
}

// Each model gets these columns.
Table StartTable(const Profiles& profiles, std::string title,
                 const std::vector<std::string>& columns) {
  Table table{"l" + std::string(profiles.size() * columns.size(), 'r'), {{std::move(title)}}};
  for (size_t i = 0; i < profiles.size(); ++i) {
    for (const std::string& column : columns)
      table.rows[0].push_back(profiles.size() == 1 ? column : Label(profiles, i) + " " + column);
  }
  return table;
}

// Each column keeps one unit, so that it reads down and sorts.
std::string Milliseconds(double seconds) { return absl::StrFormat("%.3f", 1e3 * seconds); }
std::string Millions(int64_t count) {
  return absl::StrFormat("%.2f", 1e-6 * static_cast<double>(count));
}

Table TimeTable(const Profiles& profiles, std::string title, Breakdown<Profile::Time> part) {
  Table table = StartTable(profiles, std::move(title), {"nodes", "ms", "share"});
  for (const auto& [name, times] : Ranked(profiles, part)) {
    std::vector<std::string>& row = table.rows.emplace_back(1, name);
    for (size_t i = 0; i < times.size(); ++i) {
      const double share = times[i].seconds / std::max(profiles[i].seconds, 1e-9);
      row.insert(row.end(), {absl::StrCat(times[i].nodes), Milliseconds(times[i].seconds),
                             absl::StrFormat("%.0f%%", 100 * share)});
    }
  }
  return table;
}

Table WorkTable(const Profiles& profiles) {
  Table table =
      StartTable(profiles, "operator, as written", {"nodes", "million operations", "MB moved"});
  for (const auto& [name, each] : Ranked(profiles, &Profile::work)) {
    std::vector<std::string>& row = table.rows.emplace_back(1, name);
    for (const Profile::Work& it : each)
      row.insert(row.end(), {absl::StrCat(it.nodes), Millions(it.operations), Millions(it.bytes)});
  }
  return table;
}

Table TotalTable(const Profiles& profiles) {
  Table table{"l" + std::string(profiles.size(), 'r'),
              {{"in one run"},
               {"time in operators"},
               {"million operations"},
               {"bytes moved"},
               {"weights"},
               {"peak activations"}}};
  for (size_t i = 0; i < profiles.size(); ++i) {
    const Profile& it = profiles[i];
    const std::string cells[] = {Label(profiles, i),
                                 FormatSeconds(it.seconds),
                                 Millions(it.total_work.operations),
                                 FormatByteSize(it.total_work.bytes),
                                 FormatByteSize(it.weight_bytes),
                                 FormatByteSize(it.peak_activation_bytes)};
    for (size_t row = 0; row < table.rows.size(); ++row) table.rows[row].push_back(cells[row]);
  }
  return table;
}

std::vector<std::string> Remarks(const Profiles& profiles) {
  std::vector<std::string> lines;
  for (size_t i = 0; i < profiles.size(); ++i) {
    const Profile& it = profiles[i];
    lines.push_back(absl::StrCat(profiles.size() == 1 ? "" : Label(profiles, i) + ": ", it.name,
                                 ", the median of ", it.runs, " runs"));
    if (it.unsized_nodes > 0)
      absl::StrAppend(&lines.back(),
                      "; nodes whose operations and bytes are not counted: ", it.unsized_nodes);
  }
  std::vector<std::string> inputs;
  for (const auto& [name, type] : profiles[0].inputs)
    inputs.push_back(absl::StrCat(name, " ", type));
  if (inputs.size() > 4) {
    inputs[3] = absl::StrCat("and ", inputs.size() - 3, " more");
    inputs.resize(4);
  }
  if (!inputs.empty()) lines.push_back("inputs: " + absl::StrJoin(inputs, ", "));
  return lines;
}

std::string ToText(const Profiles& profiles) {
  std::string text;
  for (const Table& table :
       {TimeTable(profiles, "operator", &Profile::operators),
        TimeTable(profiles, "module", &Profile::modules), TotalTable(profiles)})
    absl::StrAppend(&text, FirstRowsToText(table, kRowsInText), "\n");
  for (const std::string& line : Remarks(profiles)) absl::StrAppend(&text, Printable(line), "\n");
  return text;
}

Bar BarOf(const Profile::Time& it) { return {it.seconds, FormatSeconds(it.seconds)}; }
Bar BarOf(const Profile::Work& it) { return {Weight(it), Millions(it.operations)}; }

template <typename Entry>
std::string ChartOf(const Profiles& profiles, std::string_view title, std::string_view unit,
                    Breakdown<Entry> part) {
  std::vector<BarPair> bars;
  for (const auto& [name, each] : Ranked(profiles, part))
    bars.push_back(
        {name, BarOf(each.front()), BarOf(each.back()), -static_cast<double>(bars.size())});
  return profiles.size() == 1 ? Chart(title, "", unit, std::move(bars))
                              : Chart(title, "A", "B", std::move(bars));
}

std::string ToHtml(const Profiles& profiles) {
  return HtmlPage(
      "Profile of " + profiles[0].name,
      absl::StrCat(ListToHtml(Remarks(profiles)), "<div class=charts>\n",
                   ChartOf(profiles, "Time by operator", "in one run", &Profile::operators),
                   ChartOf(profiles, "Time by module", "in one run", &Profile::modules),
                   ChartOf(profiles, "Million operations", "in one run", &Profile::work),
                   "</div>\n", TableToHtml("Totals", TotalTable(profiles)),
                   TableToHtml("Operators", TimeTable(profiles, "operator", &Profile::operators)),
                   TableToHtml("Modules", TimeTable(profiles, "module", &Profile::modules)),
                   TableToHtml("Arithmetic and bytes", WorkTable(profiles))));
}

Json EntryToJson(const Profile::Time& it) { return Json::Object().Set("seconds", it.seconds); }
Json EntryToJson(const Profile::Work& it) {
  return Json::Object().Set("operations", it.operations).Set("bytes_moved", it.bytes);
}

template <typename Entry>
Json RankedToJson(const Profile& profile, Breakdown<Entry> part) {
  return ArrayOf(Ranked({profile}, part), [](const auto& row) {
    return EntryToJson(row.second[0]).Set("name", row.first).Set("nodes", row.second[0].nodes);
  });
}

Json ProfileToJson(const Profile& it) {
  Json inputs = Json::Object();
  for (const auto& [name, type] : it.inputs) inputs.Set(name, type);
  return EntryToJson(it.total_work)
      .Set("path", it.name)
      .Set("inputs", std::move(inputs))
      .Set("runs", it.runs)
      .Set("seconds", it.seconds)
      .Set("weight_bytes", it.weight_bytes)
      .Set("peak_activation_bytes", it.peak_activation_bytes)
      .Set("unsized_nodes", it.unsized_nodes)
      .Set("operators", RankedToJson(it, &Profile::operators))
      .Set("modules", RankedToJson(it, &Profile::modules))
      .Set("work", RankedToJson(it, &Profile::work));
}

}  // namespace

Rendering Render(const Profiles& profiles) {
  return {.text = ToText(profiles),
          .json = Json::Object().Set("models", ArrayOf(profiles, ProfileToJson)).ToString(),
          .html = ToHtml(profiles)};
}

}  // namespace onnxmill::internal
