#pragma once

#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "toolkit/ir/graph.h"

// A graph of 100,000 nodes does not fit in the processor's caches, so a loop over it spends most of
// its time waiting for memory, unless it asks for each node some steps ahead. Write a loop that
// every run makes over the whole graph as
//
//   for (Node* node : Prefetched(graph.nodes())) ...
namespace onnxmill::internal {

// To be called at each step of a loop, with what is still to come. Elements may be erased, but must
// not have been freed.
void Prefetch(std::span<Node* const> upcoming);
void Prefetch(std::span<Value* const> upcoming);
// For a loop that reads of each node only its operation and its subgraphs.
void PrefetchOperations(std::span<Node* const> upcoming);

// A list of nodes or values that calls Prefetch as it is iterated.
template <typename T>
class Prefetched {
 public:
  struct Iterator {
    std::span<T* const> rest;

    T* operator*() const { return rest.front(); }
    void operator++() {
      rest = rest.subspan(1);
      Prefetch(rest);
    }
    bool operator==(std::default_sentinel_t) const { return rest.empty(); }
  };

  explicit Prefetched(std::vector<T*> list) : list_(std::move(list)) {}

  Iterator begin() const { return {list_}; }
  std::default_sentinel_t end() const { return {}; }

 private:
  std::vector<T*> list_;
};

}  // namespace onnxmill::internal
