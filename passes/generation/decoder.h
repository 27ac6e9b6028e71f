#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "toolkit/ir/model.h"

// The interface of a language model that takes and returns a cache. B is the batch, S the number of
// new tokens, P that of the cached ones, and T their sum.
namespace onnxmill::internal {

struct Decoder {
  Value* tokens = nullptr;            // [B, S]
  Value* mask = nullptr;              // [B, T]. This and the next two may be null.
  Value* positions = nullptr;         // [B, S]
  Value* shared_positions = nullptr;  // [S]
  std::vector<Value*> caches;         // [B, heads, P, size]
  Value* logits = nullptr;            // [B, S, vocabulary]
  std::optional<int64_t> fixed_batch;
};

// Tells the inputs apart by type, rank and name. Fails with a ModelError that says what does not
// fit.
absl::StatusOr<Decoder> FindDecoder(const Model& model);

// What a fused attention reads and writes of one cache.
struct CacheLink {
  Node* attention;
  Value* past;
  Value* present;
};
// Those of the main graph in running order: each layer's keys, then its values.
std::vector<CacheLink> FindCacheLinks(const Model& model);

// A result of --for-generation carries this in its metadata, and no other model does.
std::optional<int64_t> ContextLengthOf(const Model& model);
void SetContextLength(Model& model, int64_t length);

// Whether such a result takes padding anywhere in its mask, and returns caches that are longer than
// those that it took. Otherwise padding goes on the right, and a cache may have room to spare.
bool TakesAnyPadding(const Model& model);
void SetTakesAnyPadding(Model& model);

// As the input declares them, with `batch` rows of `length` tokens.
Dims CacheDims(const Value& cache, int64_t batch, int64_t length);
DataType InputType(const Value& input);
void SetInputType(Value& input, DataType type);

}  // namespace onnxmill::internal
