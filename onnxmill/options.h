#pragma once

#include <charconv>
#include <limits>
#include <type_traits>
#include <variant>

#include "absl/strings/str_cat.h"
#include "onnxmill/pass.h"

namespace onnxmill {

// The settings of a job, by the names of the command's flags: Options().Set("target", "ort-cpu").
// One that the job lacks, or a bad value, fails it as an invalid argument.
class Options {
 public:
  // `total` is 0 where it is not known.
  using Progress = std::function<void(std::string_view activity, int64_t done, int64_t total)>;

  // Without a value, as a bare flag. A flag that may be repeated may be set again.
  Options& Set(std::string flag, std::string value = "true");
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Options& Set(std::string flag, Number value) {
    if constexpr (std::is_same_v<Number, bool>) {
      return Set(std::move(flag), value ? "true" : "false");
    } else if constexpr (std::is_floating_point_v<Number>) {
      // With all its digits and no exponent, so that 2e9 is a size too.
      using Limits = std::numeric_limits<Number>;
      std::string text(Limits::max_exponent10 + 3 * Limits::max_digits10, '\0');
      char* begin = text.data();
      text.resize(std::to_chars(begin, begin + text.size(), value, std::chars_format::fixed).ptr -
                  begin);
      return Set(std::move(flag), std::move(text));
    } else {
      return Set(std::move(flag), absl::StrCat(value));
    }
  }
  // These run in the order in which they were added, once functions are inlined and Constants are
  // weights, and before simplification. If "passes" is set, they run only where it names them.
  Options& Add(Pass pass);
  Options& Add(Pattern pattern);
  // Called from any thread, one call at a time.
  Options& OnProgress(Progress progress);
  // Polled from several threads at once. True ends the job as cancelled, with the output as it was.
  // So does an exception from either callback, unless the output is being published already.
  Options& CancelWhen(std::function<bool()> is_cancelled);

 private:
  friend struct internal::Access;

  std::vector<std::pair<std::string, std::string>> settings_;
  std::vector<std::variant<Pass, Pattern>> passes_;
  Progress progress_;
  std::function<bool()> is_cancelled_;
};

}  // namespace onnxmill
