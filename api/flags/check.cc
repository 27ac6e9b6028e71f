#include "api/flags/table.h"

namespace onnxmill {

void AddCheckFlags(FlagTable& table) {
  table.StartGroup("Running the model");
  table.Add("calibration", "DIR", "Sample inputs: test_data_set_N folders or .npz files",
            [](Options& o, std::string_view text) {
              return Store(ParsePath(text), o.check.calibration);
            });

  table.StartGroup("Running the model", {"optimize", "convert", "verify", "zoo"});
  table
      .Add("runtime-lib", "PATH", "Use this libonnxruntime.so in place of onnxmill's own",
           [](Options& o, std::string_view text) {
             return Store(ParsePath(text), o.check.runtime.library);
           })
      .from_environment = true;
  table
      .Add("custom-ops", "LIB", "Load this library of ONNX Runtime operators",
           [](Options& o, std::string_view text) {
             return Store(ParsePath(text), o.check.runtime.custom_ops.emplace_back());
           })
      .repeatable = true;
}

}  // namespace onnxmill
