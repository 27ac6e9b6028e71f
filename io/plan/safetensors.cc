#include "io/plan/safetensors.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "io/read/safetensors.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal::io {
namespace {

constexpr int64_t kLengthBytes = 8;
// The widest element, which is a complex128.
constexpr int64_t kLeastAlignment = 16;
// More than the entry of a filler takes.
constexpr int64_t kFillerEntryBytes = 128;

std::string HeaderEntry(std::string_view key, const Tensor& tensor, int64_t begin) {
  const std::string_view label = SafetensorsLabel(tensor.type());
  const Dims shape = label.empty() ? Dims{tensor.byte_size()} : tensor.dims();
  return absl::StrCat("\"", absl::StrReplaceAll(key, {{"\\", "\\\\"}, {"\"", "\\\""}}),
                      R"(":{"dtype":")", label.empty() ? "U8" : label, R"(","shape":[)",
                      absl::StrJoin(shape, ","), R"(],"data_offsets":[)", begin, ",",
                      begin + tensor.byte_size(), "]}");
}

// Values of different graphs may have the same name, and a name may be any bytes.
class Keys {
 public:
  std::string Take(std::string_view name) {
    const std::string wanted = name.empty() ? "tensor" : Printable(name);
    std::string key = wanted;
    while (!taken_.insert(key).second) key = absl::StrCat(wanted, "#", ++repeats_[wanted]);
    return key;
  }

 private:
  absl::flat_hash_set<std::string> taken_ = {"__metadata__"};
  absl::flat_hash_map<std::string, int64_t> repeats_;
};

class Planner {
 public:
  Planner(const std::vector<DataEntry>& tensors, const SaveOptions& options)
      : tensors_(tensors),
        options_(options),
        alignment_(std::max<int64_t>(options.align, 1)),
        header_alignment_(std::max(options.align, kLeastAlignment)) {
    for (const DataEntry& tensor : tensors) keys_.push_back(names_.Take(tensor.name));
    data_.places.resize(tensors.size());
  }

  // The header's size depends on the order, so a shard is filled by an upper bound of it.
  DataFiles Plan() && {
    std::vector<size_t> shard;
    const int64_t ceiling = options_.largest_data_file();
    int64_t header = 0;
    int64_t payload = 0;
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const Tensor& tensor = tensors_[i].tensor;
      const int64_t bytes = AlignUp(tensor.byte_size(), alignment_);
      const int64_t entry = std::ssize(HeaderEntry(keys_[i], tensor, int64_t{1} << 50)) + 1 +
                            (bytes != tensor.byte_size() ? kFillerEntryBytes : 0);
      const int64_t start = AlignUp(kLengthBytes + 2 + header + entry, header_alignment_);
      const bool overflows =
          start > kLargestSafetensorsHeader || (ceiling != 0 && start + payload + bytes > ceiling);
      if (overflows && !shard.empty()) {
        AddFile(std::exchange(shard, {}));
        header = payload = 0;
      }
      shard.push_back(i);
      header += entry;
      payload += bytes;
    }
    if (!shard.empty()) AddFile(std::move(shard));
    return std::move(data_);
  }

 private:
  void AddFile(std::vector<size_t> shard) {
    std::ranges::stable_sort(shard, std::greater(),
                             [&](size_t i) { return BitWidth(tensors_[i].tensor.type()); });
    std::vector<std::string> entries;
    int64_t used = 0;
    for (const size_t i : shard) {
      if (const int64_t gap = AlignUp(used, alignment_) - used; gap != 0) {
        const Tensor filler = Tensor::FromRange(DataType::kUint8, {gap}, {}, gap);
        entries.push_back(HeaderEntry(names_.Take("__padding__"), filler, used));
        used += gap;
      }
      entries.push_back(HeaderEntry(keys_[i], tensors_[i].tensor, used));
      data_.places[i] = {data_.files.size(), used};
      used += tensors_[i].tensor.byte_size();
    }
    std::string header = absl::StrCat("{", absl::StrJoin(entries, ","), "}");
    const int64_t start = AlignUp(kLengthBytes + std::ssize(header), header_alignment_);
    const int64_t length = start - kLengthBytes;
    header.resize(length, ' ');
    header.insert(0, reinterpret_cast<const char*>(&length), kLengthBytes);

    FilePlan& file = data_.files.emplace_back();
    file.Append(std::move(header));
    for (const size_t i : shard) {
      file.size = data_.places[i].offset += start;
      file.Append(tensors_[i].tensor);
    }
  }

  const std::vector<DataEntry>& tensors_;
  const SaveOptions& options_;
  int64_t alignment_;
  int64_t header_alignment_;
  Keys names_;
  std::vector<std::string> keys_;
  DataFiles data_;
};

}  // namespace

DataFiles PlanSafetensors(const std::vector<DataEntry>& tensors, const SaveOptions& options) {
  return Planner(tensors, options).Plan();
}

}  // namespace onnxmill::internal::io
