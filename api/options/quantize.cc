#include "api/options/table.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

absl::Status SetWeightBits(Options& o, std::string_view text) {
  MILL_ASSIGN_OR_RETURN(const int index, ParseChoiceIndex(text, {"4", "8"}));
  o.passes.quantize.weight_bits = 4 << index;
  return absl::OkStatus();
}

absl::Status SetActivationBits(Options& o, std::string_view text) {
  MILL_ASSIGN_OR_RETURN(const int index, ParseChoiceIndex(text, {"8", "16"}));
  o.passes.quantize.activation_bits = 8 << index;
  return absl::OkStatus();
}

// ONNX Runtime takes larger blocks without complaint, and then computes nonsense.
absl::Status SetBlockSize(Options& o, std::string_view text) {
  MILL_ASSIGN_OR_RETURN(const int index, ParseChoiceIndex(text, {"16", "32", "64", "128", "256"}));
  o.passes.quantize.block_size = 16 << index;
  return absl::OkStatus();
}

}  // namespace

void AddQuantizeFlags(FlagTable& table) {
  table.StartGroup("Quantization");
  table.AddSwitch("int8", "Weights in int8, per channel; their inputs are quantized in each run",
                  [](Options& o) -> bool& { return o.passes.quantize.int8; });
  table.AddSwitch("int8-static", "Weights and activations in 8 bits (QDQ); needs --calibration",
                  [](Options& o) -> bool& { return o.passes.quantize.int8_static; });
  table.AddSwitch("int4", "Weights alone in 4 bits, in blocks; --calibration makes it more exact",
                  [](Options& o) -> bool& { return o.passes.quantize.int4; });
  table.Add("weight-bits", "N", "Like --int4, with 4 or 8 bits", SetWeightBits);
  table.Add("block-size", "N", "Weights that share a scale: 16, 32 (default), 64, 128 or 256",
            SetBlockSize);
  table.AddSwitch("asymmetric", "Give each block a zero point as well as a scale",
                  [](Options& o) -> bool& { return o.passes.quantize.asymmetric; });
  table.Add("rounding", "METHOD",
            "nearest, or compensated: each weight makes up for others (default with --calibration)",
            [](Options& o, std::string_view text) {
              return StoreChoice(text, {"nearest", "compensated"},
                                 o.passes.quantize.rounding.emplace());
            });
  table.Add("int8-range", "RANGE",
            "portable (default: right on every CPU) or full (wrong on x86 without VNNI)",
            [](Options& o, std::string_view text) {
              return StoreChoice(text, {"portable", "full"},
                                 o.passes.quantize.int8_range.emplace());
            });
  table.Add("activation-bits", "N", "Of the activations under --int8-static: 8 (default) or 16",
            SetActivationBits);
  table.Add("calibration-method", "METHOD",
            "How --int8-static finds ranges: minmax (default at 16 bits), percentile (at 8) or entropy",
            [](Options& o, std::string_view text) {
              return StoreChoice(text, {"minmax", "percentile", "entropy"},
                                 o.passes.quantize.calibration_method.emplace());
            });
  table.Add("min-elements", "N",
            "Smaller weights stay in float (default: 4096; 0 with --int8-static)",
            [](Options& o, std::string_view text) {
              return Store(ParseInteger(text, 0), o.passes.quantize.min_elements);
            });
  table.Add(
      "max-error", "E",
      "Widen the fewest weights that hold the outputs' relative error on the calibration data to E",
      [](Options& o, std::string_view text) {
        return Store(ParseAmount(text), o.passes.quantize.max_error);
      });
  table.Add("max-size", "SIZE",
            "Choose each weight's format for the least error in files of this size",
            [](Options& o, std::string_view text) {
              return Store(ParseByteSize(text), o.passes.quantize.max_size);
            });
}

}  // namespace onnxmill::internal
