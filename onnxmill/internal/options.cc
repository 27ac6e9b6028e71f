#include <algorithm>
#include <atomic>

#include "api/options/flags.h"
#include "onnxmill/internal/access.h"

namespace onnxmill {
namespace {

// They run on the pool's threads too, where an exception would end the process.
void SetCallbacks(const Options::Progress& progress, const std::function<bool()>& is_cancelled,
                  internal::Options& options) {
  const auto has_thrown = std::make_shared<std::atomic<bool>>(false);
  if (progress) {
    options.progress = [=](std::string_view activity, int64_t done, int64_t total) {
      try {
        progress(activity, done, total);
      } catch (...) {
        *has_thrown = true;
      }
    };
  }
  options.limits.is_cancelled = [=] {
    try {
      return *has_thrown || (is_cancelled && is_cancelled());
    } catch (...) {
      return *has_thrown = true;
    }
  };
}

}  // namespace

Options& Options::Set(std::string flag, std::string value) {
  settings_.emplace_back(std::move(flag), std::move(value));
  return *this;
}

Options& Options::Add(Pass pass) {
  passes_.emplace_back(std::move(pass));
  return *this;
}

Options& Options::Add(Pattern pattern) {
  passes_.emplace_back(std::move(pattern));
  return *this;
}

Options& Options::OnProgress(Progress progress) {
  progress_ = std::move(progress);
  return *this;
}

Options& Options::CancelWhen(std::function<bool()> is_cancelled) {
  is_cancelled_ = std::move(is_cancelled);
  return *this;
}

absl::StatusOr<internal::Options> internal::Access::Resolve(const onnxmill::Options& options,
                                                            std::string_view command, bool saves) {
  const std::vector<Flag> flags = FlagsOf(command);
  std::vector<Setting> settings = options.settings_;
  for (auto& [name, value] : settings) {
    const auto flag = std::ranges::find(flags, name, &Flag::name);
    if (flag == flags.end()) continue;
    if (name == "share-weights" || name == "variants")
      return UsageError("--", name, " is for the command alone");
    if (!saves && (flag->group == "Saving" || name == "cache-dir"))
      return UsageError("--", name, " does nothing to a model in memory; give it when saving");
    if (!flag->implicit_value.empty() && value == "true") value = flag->implicit_value;
  }
  Options resolved;
  MILL_RETURN_IF_ERROR(ApplySettings(command, settings, resolved));
  if (std::ranges::count(settings, "log-level", &Setting::first) > 0)
    SetLogLevel(resolved.log_level);
  if (!options.passes_.empty() && command != "optimize" && command != "convert")
    return UsageError("`", command, "` runs no pass of yours; convert the model with it first");
  for (const auto& pass : options.passes_)
    resolved.own_passes.push_back(std::visit(
        [&](const auto& it) { return MakePass(it, *resolved.passes.goal.target); }, pass));
  SetCallbacks(options.progress_, options.is_cancelled_, resolved);
  return resolved;
}

}  // namespace onnxmill
