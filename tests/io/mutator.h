#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

namespace onnxmill::internal {

// Damages protobuf messages at random: mostly a field at some depth, with the lengths around it
// kept right so that the damage is reached, and sometimes the bare bytes.
class Mutator {
 public:
  explicit Mutator(uint64_t seed) : random_(seed) {}

  size_t Below(size_t limit) { return limit == 0 ? 0 : random_() % limit; }
  void MutateMessage(std::string& message);
  void MutateBytes(std::string& bytes);

 private:
  struct Field {
    uint64_t number;
    int type;
    std::string value;
  };

  static std::vector<Field> Split(const std::string& message);
  static std::string Join(const std::vector<Field>& fields);
  void MutateField(std::vector<Field>& fields, size_t index);
  uint64_t OddNumber();

  std::mt19937_64 random_;
  std::vector<Field> seen_;  // For grafting into other messages.
};

}  // namespace onnxmill::internal
