#include "io/metadata/format.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "io/metadata/sidecar.h"
#include "io/wire/proto_walk.h"
#include "toolkit/kernels/hash.h"

namespace onnxmill::internal::io {
namespace {

constexpr std::string_view kMarkKey = "onnxmill.metadata";
constexpr size_t kChecksumDigits = 16;

class Fingerprinter {
 public:
  uint64_t hash() const { return hash_; }

  void operator()(const onnx::ModelProto& model) {
    Add(model.ir_version(), model.producer_name(), model.producer_version(), model.domain(),
        model.model_version());
    for (const auto& opset : model.opset_import()) Add(opset.domain(), opset.version());
    for (const auto& entry : model.metadata_props()) Add(entry.key(), entry.value());
  }
  void operator()(const onnx::GraphProto& graph) { Add(graph.name(), graph.node_size()); }
  void operator()(const onnx::FunctionProto& function) {
    Add(function.domain(), function.name(), function.overload(), function.input(),
        function.output());
  }
  void operator()(const onnx::ValueInfoProto& value) {
    Add(value.name(), value.type().SerializeAsString());
  }
  void operator()(const onnx::NodeProto& node) {
    Add(node.domain(), node.op_type(), node.name(), node.input(), node.output());
  }
  void operator()(const onnx::AttributeProto& attribute) {
    Add(attribute.name(), attribute.ref_attr_name(), attribute.f(), attribute.i(), attribute.s(),
        attribute.floats(), attribute.ints(), attribute.strings());
  }
  void operator()(const onnx::TensorProto& tensor) {
    Add(tensor.name(), tensor.data_type(), tensor.dims());
  }

 private:
  template <typename... Values>
  void Add(const Values&... values) {
    (AddOne(values), ...);
  }

  template <typename Value>
  void AddOne(const Value& value) {
    if constexpr (std::is_arithmetic_v<Value>) {
      hash_ = kernels::Hash(&value, sizeof value, hash_);
    } else if constexpr (std::is_same_v<Value, std::string>) {
      hash_ = kernels::Hash(value.data(), value.size(), hash_);
    } else {
      AddOne(value.size());
      for (const auto& entry : value) AddOne(entry);
    }
  }

  uint64_t hash_ = 0;
};

}  // namespace

uint64_t sidecar::Fingerprint(onnx::ModelProto& model) {
  Fingerprinter fingerprinter;
  ForEachPart(model, fingerprinter);
  return fingerprinter.hash();
}

void PutSidecarMark(const SidecarMark& mark, onnx::ModelProto& model) {
  TakeSidecarMark(model);
  onnx::StringStringEntryProto& entry = *model.add_metadata_props();
  entry.set_key(kMarkKey);
  entry.set_value(absl::StrCat(absl::Hex(mark.checksum, absl::kZeroPad16), ":", mark.location));
}

// A tool that merges models may leave several marks. All go, and the last counts.
std::optional<SidecarMark> TakeSidecarMark(onnx::ModelProto& model) {
  std::optional<SidecarMark> mark;
  const auto take = [&](const onnx::StringStringEntryProto& entry) {
    const std::string_view value = entry.value();
    uint64_t checksum = 0;
    if (entry.key() != kMarkKey || value.find(':') != kChecksumDigits ||
        !absl::SimpleHexAtoi(value.substr(0, kChecksumDigits), &checksum)) {
      return false;
    }
    mark = {checksum, std::string(value.substr(kChecksumDigits + 1))};
    return true;
  };
  auto& properties = *model.mutable_metadata_props();
  properties.erase(std::remove_if(properties.begin(), properties.end(), take), properties.end());
  return mark;
}

}  // namespace onnxmill::internal::io
