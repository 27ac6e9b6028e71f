#include "tests/io/mutator.h"

#include "absl/strings/str_cat.h"
#include "io/wire/sources.h"
#include "io/wire/wire.h"

namespace onnxmill::internal {
namespace {

constexpr size_t kMostSeen = 512;
constexpr int kBytes = static_cast<int>(io::WireType::kBytes);

}  // namespace

uint64_t Mutator::OddNumber() {
  if (Below(2) == 0) return Below(32);
  return (Below(4) == 0 ? 0 : uint64_t{1} << Below(64)) + Below(3) - 1;
}

// Gives no fields unless all of `message` is fields.
std::vector<Mutator::Field> Mutator::Split(const std::string& message) {
  const io::MemorySource source(message);
  io::WireCursor cursor(source);
  std::vector<Field> fields;
  for (int64_t position = 0; position < source.size();) {
    const auto field = cursor.FieldAt(position, source.size());
    if (!field.ok()) return {};
    fields.push_back({static_cast<uint64_t>(field->number), static_cast<int>(field->type),
                      message.substr(field->value_start, field->size())});
    position = field->end;
  }
  return fields;
}

std::string Mutator::Join(const std::vector<Field>& fields) {
  std::string message;
  for (const Field& field : fields) {
    io::AppendVarint(field.number << 3 | field.type, message);
    if (field.type == kBytes) io::AppendVarint(field.value.size(), message);
    message += field.value;
  }
  return message;
}

void Mutator::MutateMessage(std::string& message) {
  std::vector<Field> fields = Split(message);
  if (fields.empty() || Below(40) == 0) return MutateBytes(message);
  // The longer of two, since that is where the nesting is.
  size_t index = Below(fields.size());
  for (int i = 0; i < 2; ++i) {
    const size_t other = Below(fields.size());
    if (Below(2) == 0 && fields[other].value.size() > fields[index].value.size()) index = other;
  }
  if (fields[index].type == kBytes && Below(5) != 0) {
    MutateMessage(fields[index].value);
  } else {
    MutateField(fields, index);
  }
  message = Join(fields);
}

void Mutator::MutateField(std::vector<Field>& fields, size_t index) {
  if (seen_.size() < kMostSeen) seen_.push_back(fields[index]);
  seen_[Below(seen_.size())] = fields[index];
  Field& field = fields[index];
  switch (Below(9)) {
    case 0:
      fields.erase(fields.begin() + index);
      break;
    case 1:
      fields.insert(fields.begin() + Below(fields.size()), Field(field));
      break;
    case 2:
      fields.insert(fields.begin() + index, seen_[Below(seen_.size())]);
      break;
    case 3:
      std::swap(field, fields[Below(fields.size())]);
      break;
    case 4:
      field.number = 1 + Below(27);
      break;
    case 5:
      for (size_t levels = 1 + Below(40); levels > 0; --levels) {
        // A graph in an attribute of a node.
        field = {1, kBytes, Join({{5, kBytes, Join({{6, kBytes, Join({field})}})}})};
      }
      break;
    default:
      field.value.clear();
      if (field.type == kBytes) {
        field.value = absl::StrCat(static_cast<int64_t>(OddNumber()));
      } else {
        field.type = 0;
        io::AppendVarint(OddNumber(), field.value);
      }
  }
}

void Mutator::MutateBytes(std::string& bytes) {
  const size_t at = Below(bytes.size());
  switch (bytes.empty() ? 0 : Below(6)) {
    case 0:
      bytes.insert(at, 1 + Below(2) * Below(400), static_cast<char>(random_()));
      break;
    case 1:
      bytes.resize(at);
      break;
    case 2:
      bytes.erase(at, 1 + Below(8));
      break;
    case 3:
      bytes.insert(at, bytes.substr(Below(bytes.size()), Below(40)));
      break;
    case 4:
      bytes[at] = static_cast<char>(bytes[at] ^ 1 << Below(8));
      break;
    default:
      bytes[at] = static_cast<char>(random_());
  }
}

}  // namespace onnxmill::internal
