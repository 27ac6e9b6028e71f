#include "api/options/table.h"

namespace onnxmill::internal {

void AddGeneralFlags(FlagTable& table) {
  table.StartGroup("General (each also as a variable, such as ONNXMILL_MAX_MEMORY)", {});
  table
      .Add("threads", "N", "Threads to use (default: the usable cores)",
           [](Options& o, std::string_view text) {
             return Store(ParseInteger(text, 1, 4096), o.limits.threads);
           })
      .from_environment = true;
  table
      .Add("max-memory", "SIZE", "Working memory for weights, at least 1MiB (default: 128MiB)",
           [](Options& o, std::string_view text) {
             return Store(ParseMemorySize(text), o.limits.max_memory);
           })
      .from_environment = true;
  table
      .Add("temp-dir", "DIR", "Where to put temporary files (default: the system's folder)",
           [](Options& o, std::string_view text) { return Store(ParsePath(text), o.temp_dir); })
      .from_environment = true;
  table
      .AddChoice("log-level", "LEVEL", "error, warning (default), info or debug",
                 {"error", "warning", "info", "debug"},
                 [](Options& o, int index) { StoreChoice(index, o.log_level); })
      .from_environment = true;
  table.AddSwitch("json", "Print the result as JSON", [](Options& o) -> bool& { return o.json; })
      .from_environment = true;

  table.StartGroup("Debugging (also as variables)", {"optimize", "convert"});
  table
      .Add("dump-dir", "DIR", "Write the graph as text after each pass that changes it",
           [](Options& o, std::string_view text) { return Store(ParsePath(text), o.dump_dir); })
      .from_environment = true;
  table
      .Add("dump-prefix", "TEXT", "Start the names of those files with this",
           [](Options& o, std::string_view text) {
             o.dump_prefix = text;
             return absl::OkStatus();
           })
      .from_environment = true;
}

}  // namespace onnxmill::internal
