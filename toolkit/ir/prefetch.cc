#include "toolkit/ir/prefetch.h"

#include <algorithm>
#include <cstddef>

#include "absl/base/prefetch.h"

namespace onnxmill::internal {
namespace {

constexpr size_t kCacheLine = 64;
// The steps of a loop that it takes for a request to be answered.
constexpr size_t kLead = 4;
// Bounds the work for a node with thousands of operands.
constexpr int kMaxOperands = 4;

void Request(const void* address) { absl::PrefetchToLocalCache(address); }

void Request(const void* address, size_t bytes) {
  if (!address) return;
  const char* start = static_cast<const char*>(address);
  for (size_t offset = 0; offset < bytes; offset += kCacheLine) Request(start + offset);
  Request(start + bytes - 1);
}

// An object's pointers can be followed only once it has arrived. So one that is `hops` pointers
// away from the last thing to be requested is requested that many leads earlier.
template <typename T>
const T* Ahead(std::span<T* const> upcoming, size_t hops) {
  const size_t index = (hops + 1) * kLead;
  return index < upcoming.size() ? upcoming[index] : nullptr;
}

}  // namespace

void Prefetch(std::span<Node* const> upcoming) {
  Request(Ahead(upcoming, 3), sizeof(Node));
  if (const Node* node = Ahead(upcoming, 2)) {
    Request(static_cast<const void*>(node->inputs_.data()));
    Request(node->outputs_.data());
    Request(node->attributes().data(), sizeof(Attribute));
  }
  if (const Node* node = Ahead(upcoming, 1)) {
    for (int i = 0; i < std::min(node->input_count(), kMaxOperands); ++i)
      Request(node->input(i), sizeof(Value));
    for (int i = 0; i < std::min(node->output_count(), kMaxOperands); ++i)
      Request(node->output(i), sizeof(Value));
  }
  if (const Node* node = Ahead(upcoming, 0)) {
    if (node->output()) Request(node->output()->uses().data());
    for (int i = 0; i < std::min(node->input_count(), kMaxOperands); ++i) {
      if (node->input(i)) Request(node->input(i)->initializer());
    }
    if (!node->attributes().empty()) Request(node->attributes()[0].ints.data());
  }
}

void Prefetch(std::span<Value* const> upcoming) {
  Request(Ahead(upcoming, 2), sizeof(Value));
  if (const Value* value = Ahead(upcoming, 1)) {
    Request(value->initializer());
    Request(value->declaration());
  }
  if (const Value* value = Ahead(upcoming, 0); value && value->initializer()) {
    const Tensor& tensor = value->initializer()->tensor;
    Request(tensor.dims().data());
    if (tensor) Request(&tensor.storage(), kCacheLine);
  }
}

void PrefetchOperations(std::span<Node* const> upcoming) {
  if (const Node* node = Ahead(upcoming, 3)) Request(node, 3 * kCacheLine);
}

}  // namespace onnxmill::internal
