#include "check/verification/limits.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace onnxmill::internal {
namespace {

constexpr double kPartAllowance = 10;
// A part that was zeroed is off by 1.
constexpr double kLostPart = 0.9;
// Two roundings of one model differ by a few times more or less than another two.
constexpr double kNoiseMargin = 4;

}  // namespace

double Limits::part_tolerance() const {
  return std::max(tolerance, std::min(kPartAllowance * tolerance, kLostPart));
}

std::string Limits::Objection(const Difference& difference) const {
  if (!difference.flaw.empty()) return difference.flaw;
  if (difference.absolute <= absolute_tolerance) return "";
  if (difference.relative > tolerance)
    return absl::StrFormat("the relative error is %.3g, above %g", difference.relative, tolerance);
  if (difference.part.relative <= part_tolerance()) return "";
  return absl::StrFormat("the relative error of its smaller values, at %s, is %.3g, above %g",
                         difference.part.place, difference.part.relative, part_tolerance());
}

bool Limits::IsDrowned(const Difference& difference, const Difference& noise) const {
  return (difference.flaw.empty() || !noise.flaw.empty()) &&
         difference.relative <= std::max(tolerance, kNoiseMargin * noise.relative) &&
         difference.part.relative <=
             std::max(part_tolerance(),
                      kNoiseMargin * std::max(noise.part.relative, noise.relative));
}

}  // namespace onnxmill::internal
