#include "passes/quantize/family.h"

#include <functional>
#include <utility>

#include "passes/known_opset.h"
#include "passes/quantize/quantize.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

absl::Status Validate(const QuantizeOptions& options) {
  if (options.int8 + options.int8_static + options.blockwise() > 1) {
    return UsageError("choose one of --int8, --int8-static, and --int4 or --weight-bits");
  }
  if (options.int8_range && !options.int8 && !options.int8_static) {
    return UsageError("--int8-range needs --int8 or --int8-static");
  }
  if ((options.calibration_method || options.activation_bits) && !options.int8_static) {
    return UsageError(options.activation_bits ? "--activation-bits" : "--calibration-method",
                      " needs --int8-static");
  }
  if ((options.block_size || options.asymmetric) && !options.blockwise()) {
    return UsageError(options.block_size ? "--block-size" : "--asymmetric",
                      " needs --int4 or --weight-bits, or --max-size alone");
  }
  if (options.max_error && options.max_size)
    return UsageError("choose one of --max-error and --max-size");
  if (options.rounding && !options.any())
    return UsageError("--rounding needs --int4, --weight-bits or --max-size");
  if (options.rounding == Rounding::kCompensated && !options.blockwise())
    return UsageError("--rounding compensated needs --int4, --weight-bits or --max-size alone");
  if (options.max_error && !options.any()) {
    return UsageError("--max-error needs --int8, --int8-static, --int4 or --weight-bits");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PassFamily> QuantizeFamily(const QuantizeOptions& options, const Goal& goal) {
  MILL_RETURN_IF_ERROR(Validate(options));
  const auto request = std::make_shared<const QuantizeRequest>(options, goal);
  PassFamily family;
  const auto add = [&](const char* name, const char* summary, bool asked_for, Quantization kind,
                       std::unique_ptr<Method> (*make)(const QuantizeRequest&)) {
    family.passes.push_back(
        RefusingNewerOpsets({name, summary, [=](Model& model, PassContext& context) {
                               return Quantize(*make(*request), *request, model, context);
                             }}));
    family.passes.back().quantization = kind;
    if (asked_for) family.pipeline.push_back({{name}});
  };
  add("quantize-dynamic", "Store matrices in int8, and quantize their inputs in each run",
      options.int8, Quantization::kDynamicInt8, DynamicInt8Method);
  add("quantize-static", "Quantize weights to 8 bits, and calibrated activations to 8 or 16",
      options.int8_static, Quantization::kOther, StaticInt8Method);
  add("quantize-blocks", "Store matrices in 4 or 8 bits, with a scale for each block",
      options.blockwise(), Quantization::kOther, BlockMethod);
  return family;
}

}  // namespace onnxmill::internal
