#include "targets/ort/kernel_table.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace onnxmill::internal::ort {
namespace {

constexpr Release kReleases[] = {
#include "targets/ort/tables/releases.inc"
};
constexpr KernelRow kCpuRows[] = {
#include "targets/ort/tables/cpu.inc"
};
constexpr KernelRow kCudaRows[] = {
#include "targets/ort/tables/cuda.inc"
};
constexpr Addition kAdditions[] = {
#include "targets/ort/tables/additions.inc"
};
static_assert(std::ranges::is_sorted(kAdditions, {}, &Addition::name));
static_assert(std::ranges::is_sorted(kCpuRows, {}, &KernelRow::name));
static_assert(std::ranges::is_sorted(kCudaRows, {}, &KernelRow::name));

}  // namespace

std::string Release::name() const { return absl::StrCat("1.", minor); }

std::span<const Release> Releases() { return kReleases; }

bool KernelRow::Allows(std::string_view variable, std::string_view type) const {
  for (const std::string_view constraint : absl::StrSplit(types, ' ')) {
    const size_t sign = constraint.find('=');
    if (constraint.substr(0, sign) != variable) continue;
    const auto allowed = absl::StrSplit(constraint.substr(sign + 1), ',');
    return std::find(allowed.begin(), allowed.end(), type) != allowed.end();
  }
  return true;
}

std::span<const KernelRow> KernelRows(Provider provider, std::string_view name) {
  using Rows = std::span<const KernelRow>;
  const Rows rows = provider == Provider::kCpu ? Rows(kCpuRows) : Rows(kCudaRows);
  return std::ranges::equal_range(rows, name, {}, &KernelRow::name);
}

std::span<const Addition> Additions(std::string_view name) {
  return std::ranges::equal_range(kAdditions, name, {}, &Addition::name);
}

}  // namespace onnxmill::internal::ort
