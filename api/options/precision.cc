#include "api/options/table.h"

namespace onnxmill::internal {
namespace {

absl::Status AppendOperators(std::string_view text, std::vector<std::string>& operators) {
  const std::vector<std::string> names = ParseList(text);
  if (names.empty()) return UsageError("expected operators separated by commas, such as Add,Mul");
  operators.insert(operators.end(), names.begin(), names.end());
  return absl::OkStatus();
}

void AddCastFlags(FlagTable& table) {
  table.AddChoice("cast-strategy", "STRATEGY",
                  "Propagate the casts of a mixed model: none, insert-and-reduce or flood-fill",
                  {"none", "insert-and-reduce", "flood-fill"}, [](Options& o, int index) {
                    StoreChoice(index, o.passes.precision.cast_strategy.emplace());
                  });
  table.AddChoice("cast-level", "LEVEL",
                  "Operators that casts may pass: 0 (only --cast-allow), 1 (default) or 2",
                  {"0", "1", "2"},
                  [](Options& o, int index) { o.passes.precision.cast_level = index; });
  table
      .Add("cast-allow", "OPS", "Further operators that casts may pass, separated by commas",
           [](Options& o, std::string_view text) {
             return AppendOperators(text, o.passes.precision.cast_allow);
           })
      .repeatable = true;
}

}  // namespace

void AddPrecisionFlags(FlagTable& table) {
  table.StartGroup("Precision");
  table.AddSwitch("fp16", "Convert to float16, keeping in float32 what needs it",
                  [](Options& o) -> bool& { return o.passes.precision.fp16; });
  table.AddSwitch("fp16-weights", "Store the weights in float16, and keep computing in float32",
                  [](Options& o) -> bool& { return o.passes.precision.fp16_weights; });
  table.AddSwitch("bf16", "Convert to bfloat16, raising the opset as far as that needs",
                  [](Options& o) -> bool& { return o.passes.precision.bf16; });
  table.AddSwitch("fp32", "Widen float16 and bfloat16 to float32",
                  [](Options& o) -> bool& { return o.passes.precision.fp32; });
  table.AddSwitch("convert-io", "Convert the model's inputs and outputs too",
                  [](Options& o) -> bool& { return o.passes.precision.convert_io; });
  table
      .Add("exclude-ops", "LIST", "Keep these operators in float32, separated by commas",
           [](Options& o, std::string_view text) {
             return AppendOperators(text, o.passes.precision.exclude_ops);
           })
      .repeatable = true;
  AddCastFlags(table);
}

}  // namespace onnxmill::internal
