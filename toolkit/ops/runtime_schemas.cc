// Reads the schemas that tools/runtime_schemas.py writes. Each list has its entries between spaces:
//
//   inputs, outputs   name:variable, then ? if optional, * if variadic, + if of mixed types too
//   types             variable=tensor(float)|tensor(float16), in sorted order
//   attributes        name:kind, by the number of Attribute::Kind, then ? if optional

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "toolkit/ops/sources.h"

namespace onnxmill::internal {
namespace {

constexpr RuntimeSchema kSchemas[] = {
#include "toolkit/ops/runtime_schemas.inc"
};

using Pair = std::pair<std::string_view, std::string_view>;

std::vector<Pair> Pairs(std::string_view list, char separator) {
  std::vector<Pair> pairs;
  for (const std::string_view entry : absl::StrSplit(list, ' ', absl::SkipEmpty())) {
    const size_t at = entry.find(separator);
    pairs.emplace_back(entry.substr(0, at), entry.substr(at + 1));
  }
  return pairs;
}

std::vector<Signature::Slot> Slots(std::string_view list, const std::vector<Pair>& types) {
  std::vector<Signature::Slot> slots;
  for (auto [name, variable] : Pairs(list, ':')) {
    Signature::Slot& slot = slots.emplace_back();
    slot.name = name;
    slot.optional = absl::ConsumeSuffix(&variable, "?");
    slot.homogeneous = !absl::ConsumeSuffix(&variable, "+");
    slot.variadic = !slot.homogeneous || absl::ConsumeSuffix(&variable, "*");
    slot.type_variable = variable;
    slot.allowed_types =
        absl::StrSplit(std::ranges::find(types, variable, &Pair::first)->second, '|');
  }
  return slots;
}

}  // namespace

Signature RuntimeSchema::Parse() const {
  const std::vector<Pair> allowed = Pairs(types, '=');
  Signature signature{
      since_version,          deprecated, min_inputs, min_outputs, Slots(inputs, allowed),
      Slots(outputs, allowed)};
  for (const auto& [attribute, kind] : Pairs(attributes, ':')) {
    signature.attributes.push_back({std::string(attribute),
                                    static_cast<Attribute::Kind>(std::stoi(std::string(kind))),
                                    !kind.ends_with('?')});
  }
  return signature;
}

std::span<const RuntimeSchema> RuntimeSchemas() { return kSchemas; }

}  // namespace onnxmill::internal
