#include "api/jobs/zoo/zoo.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "api/jobs/job_files.h"
#include "api/jobs/zoo/baseline.h"
#include "api/jobs/zoo/members.h"
#include "api/jobs/zoo/runner.h"
#include "api/reports/files.h"
#include "io/file_system.h"
#include "re2/re2.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

// Deals out the items, which are sorted, so that every shard gets its share of each family.
template <typename Item>
std::vector<Item> ShareOf(std::vector<Item> items, const ZooReport& zoo) {
  std::vector<Item> share;
  for (size_t i = zoo.shard_index; i < items.size(); i += zoo.shard_count)
    share.push_back(std::move(items[i]));
  return share;
}

// Adds this shard's share of the baseline's models that the filter takes and `present` lacks.
void AddMissing(const Baseline& baseline, const std::set<std::string>& present, ZooReport& zoo) {
  const RE2 filter(zoo.filter, RE2::Quiet);
  std::vector<ZooRow> missing;
  for (const auto& [name, expected] : baseline) {
    if (present.contains(name) || !RE2::PartialMatch(name, filter)) continue;
    missing.push_back({.name = name,
                       .status = RowStatus::kMissing,
                       .message = "the baseline has it, but it was not found"});
  }
  for (ZooRow& row : ShareOf(std::move(missing), zoo)) zoo.rows.push_back(std::move(row));
}

absl::Status CheckFiles(const std::vector<std::string>& sources,
                        const std::vector<ZooMember>& members, const Options& options) {
  JobFiles files(options);
  for (const ZooMember& member : members) {
    files.AddModel(member.path);
    files.AddInputsOf(member.options);
  }
  for (const std::string& source : sources)
    files.AddInput(source, options.check.zoo.merge ? "a report to merge" : "a source of the zoo");
  return files.Check();
}

absl::StatusOr<ZooReport> RunModels(const std::vector<std::string>& sources,
                                    const Baseline& baseline, const Options& options) {
  const ZooOptions& how = options.check.zoo;
  ZooReport zoo{
      .shard_index = how.shard_index, .shard_count = how.shard_count, .filter = how.filter};
  MILL_ASSIGN_OR_RETURN(std::vector<ZooMember> members, FindMembers(sources, options));
  MILL_RETURN_IF_ERROR(CheckFiles(sources, members, options));
  const RE2 filter(how.filter);
  std::erase_if(members, [&](const ZooMember& it) { return !RE2::PartialMatch(it.name, filter); });
  std::set<std::string> present;
  for (const ZooMember& member : members) present.insert(member.name);
  const bool expects_any = std::ranges::any_of(
      baseline, [&](const auto& entry) { return RE2::PartialMatch(entry.first, filter); });
  if (members.empty() && !expects_any) {
    return how.filter.empty()
               ? ModelError(absl::StrJoin(sources, ", "), ": no .onnx or .onnxtxt file is there")
               : UsageError("--filter: '", how.filter, "' matches no model");
  }
  zoo.error = RunMembers(ShareOf(std::move(members), zoo), options, zoo.rows);
  if (!zoo.error.ok() && zoo.rows.empty()) return zoo.error;
  AddMissing(baseline, present, zoo);
  return zoo;
}

absl::StatusOr<ZooReport> ReadReport(const std::string& path) {
  MILL_ASSIGN_OR_RETURN(const Json json, ReadJsonFile(path));
  absl::StatusOr<ZooReport> zoo = ZooFromJson(json);
  MILL_RETURN_IF_ERROR(InContext(path, zoo.status()));
  return zoo;
}

// A shard that went astray must not pass for a smaller zoo.
absl::StatusOr<ZooReport> MergeShards(const std::vector<std::string>& paths) {
  ZooReport merged;
  std::set<int> shards;
  std::set<std::string> names;
  int count = 0;
  for (const std::string& path : paths) {
    MILL_ASSIGN_OR_RETURN(ZooReport shard, ReadReport(path));
    if (count > 0 && (shard.shard_count != count || shard.filter != merged.filter))
      return UsageError(path, ": it has another --shard count or --filter than ", paths[0]);
    count = shard.shard_count;
    merged.filter = shard.filter;
    if (!shards.insert(shard.shard_index).second && count > 1)
      return UsageError(path, ": shard ", shard.shard_index + 1, "/", count, " is given twice");
    for (ZooRow& row : shard.rows) {
      if (!names.insert(row.name).second)
        return UsageError(path, ": an earlier report has the model '", row.name, "' too");
      merged.rows.push_back(std::move(row));
    }
  }
  for (int index = 0; index < count; ++index) {
    if (!shards.contains(index))
      return UsageError("--merge: the report of shard ", index + 1, "/", count, " is missing");
  }
  return merged;
}

absl::StatusOr<ZooReport> Merge(const std::vector<std::string>& paths, const Baseline& baseline,
                                const Options& options) {
  MILL_RETURN_IF_ERROR(CheckFiles(paths, {}, options));
  MILL_ASSIGN_OR_RETURN(ZooReport zoo, MergeShards(paths));
  if (options.check.zoo.baseline.empty()) return zoo;
  std::erase_if(zoo.rows, [](const ZooRow& row) { return row.status == RowStatus::kMissing; });
  std::set<std::string> present;
  for (const ZooRow& row : zoo.rows) present.insert(row.name);
  AddMissing(baseline, present, zoo);
  return zoo;
}

// Models outside the filter or the shard keep their entries, as do those that the machine failed.
void Update(Baseline& baseline, ZooReport& zoo) {
  for (const ZooRow& row : zoo.rows) {
    if (!row.is_machine_failure) baseline[row.name] = ExpectationOf(row);
    if (row.status == RowStatus::kMissing) baseline.erase(row.name);
  }
  std::erase_if(zoo.rows, [](const ZooRow& row) { return row.status == RowStatus::kMissing; });
}

}  // namespace

absl::StatusOr<ZooReport> RunZoo(const std::vector<std::string>& sources, const Options& options) {
  const ZooOptions& how = options.check.zoo;
  const bool has_baseline = !how.baseline.empty();
  if (how.update_baseline && !has_baseline)
    return UsageError("--update-baseline needs --baseline FILE");
  if (how.merge && (!how.filter.empty() || how.shard_count > 1))
    return UsageError("--merge takes whole reports; leave out --filter and --shard");
  // A mistyped path would turn every entry into a known failure.
  for (const std::string& samples : {options.check.verify.data, options.check.calibration}) {
    if (!how.update_baseline || samples.empty()) continue;
    MILL_ASSIGN_OR_RETURN(const auto found,
                          RealFileSystem().Stat(samples, FileSystem::Links::kFollow));
    if (!found) return UsageError(samples, ": no samples are there; the baseline stays as it is");
  }
  Baseline baseline;
  if (has_baseline) {
    MILL_ASSIGN_OR_RETURN(baseline, ReadBaseline(how.baseline, how.update_baseline));
  }
  MILL_ASSIGN_OR_RETURN(ZooReport zoo, how.merge ? Merge(sources, baseline, options)
                                                 : RunModels(sources, baseline, options));
  std::ranges::sort(zoo.rows, {}, &ZooRow::name);
  // The files of a run that was cut short would pass for those of a whole one.
  const bool is_whole = zoo.error.ok();
  if (is_whole && how.update_baseline) {
    Update(baseline, zoo);
    zoo.error = WriteBaseline(baseline, how.baseline);
  }
  if (has_baseline || !how.merge) {
    for (ZooRow& row : zoo.rows) row.failures = FailuresOf(row, baseline);
  }
  if (is_whole) zoo.error.Update(WriteReports(zoo, options.reports));
  return zoo;
}

}  // namespace onnxmill::internal
