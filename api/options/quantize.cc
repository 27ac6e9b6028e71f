#include "api/options/table.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {

void AddQuantizeFlags(FlagTable& table) {
  table.StartGroup("Quantization");
  table.AddSwitch("int8", "Weights in int8, per channel; their inputs are quantized in each run",
                  [](Options& o) -> bool& { return o.passes.quantize.int8; });
  table.AddSwitch("int8-static", "Weights and activations in 8 bits (QDQ); needs --calibration",
                  [](Options& o) -> bool& { return o.passes.quantize.int8_static; });
  table.AddSwitch("int4", "Weights alone in 4 bits, in blocks; --calibration makes it more exact",
                  [](Options& o) -> bool& { return o.passes.quantize.int4; });
  table.AddChoice("weight-bits", "N", "Like --int4, with 4 or 8 bits", {"4", "8"},
                  [](Options& o, int index) { o.passes.quantize.weight_bits = 4 << index; });
  // ONNX Runtime takes larger blocks without complaint, and then computes nonsense.
  table.AddChoice("block-size", "N", "Weights that share a scale: 16, 32 (default), 64, 128 or 256",
                  {"16", "32", "64", "128", "256"},
                  [](Options& o, int index) { o.passes.quantize.block_size = 16 << index; });
  table.AddSwitch("asymmetric", "Give each block a zero point as well as a scale",
                  [](Options& o) -> bool& { return o.passes.quantize.asymmetric; });
  table.AddChoice(
      "rounding", "METHOD",
      "nearest, or compensated: each weight makes up for others (default with --calibration)",
      {"nearest", "compensated"},
      [](Options& o, int index) { StoreChoice(index, o.passes.quantize.rounding.emplace()); });
  table.AddChoice("int8-range", "RANGE",
                  "portable (default: right on every CPU) or full (wrong on x86 without VNNI)",
                  {"portable", "full"}, [](Options& o, int index) {
                    StoreChoice(index, o.passes.quantize.int8_range.emplace());
                  });
  table.AddChoice("activation-bits", "N",
                  "Of the activations under --int8-static: 8 (default) or 16", {"8", "16"},
                  [](Options& o, int index) { o.passes.quantize.activation_bits = 8 << index; });
  table.AddChoice(
      "calibration-method", "METHOD",
      "How --int8-static finds ranges: minmax (default at 16 bits), percentile (at 8) or entropy",
      {"minmax", "percentile", "entropy"}, [](Options& o, int index) {
        StoreChoice(index, o.passes.quantize.calibration_method.emplace());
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
