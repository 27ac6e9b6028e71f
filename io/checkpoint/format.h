// The tables of a checkpoint, each with the slots of its fields.

#pragma once

#include <cstdint>

namespace onnxmill::internal::io::checkpoint {

inline constexpr char kIdentifier[] = "ODTC";
inline constexpr int32_t kVersion = 2;
inline constexpr int64_t kNoOffset = -1;

enum class Root { kVersion, kModule, kOptimizerGroups, kProperties };
enum class Module { kTrained, kFrozen, kIsNominal, kHasExternalData };
enum class Entry { kName, kDoc, kDims, kType, kRawData, kStrings, kOffset };
enum class Group { kName, kStep, kLearningRate };
enum class Bag { kInts, kFloats, kStrings };
enum class Property { kName, kValue };

// Where a vtable keeps the field's offset.
template <typename Slot>
constexpr uint16_t FieldOf(Slot slot) {
  return 4 + 2 * static_cast<uint16_t>(slot);
}

}  // namespace onnxmill::internal::io::checkpoint
