#include "passes/precision/min_cut.h"

#include <algorithm>

namespace onnxmill::internal::precision {

int MinCut::AddVertex() {
  edges_from_.emplace_back();
  return static_cast<int>(edges_from_.size()) - 1;
}

void MinCut::AddEdge(int from, int to, int64_t cost) {
  edges_from_[from].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({to, cost});
  edges_from_[to].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({from, 0});
}

std::vector<bool> MinCut::SinkSide() && {
  for (MeasureDistancesToSink(); distances_[kSource] >= 0; MeasureDistancesToSink())
    SaturateShortestPaths();
  std::vector<bool> side(distances_.size());
  for (size_t i = 0; i < side.size(); ++i) side[i] = distances_[i] >= 0;
  return side;
}

void MinCut::MeasureDistancesToSink() {
  distances_.assign(edges_from_.size(), -1);
  distances_[kSink] = 0;
  std::vector<int> queue = {kSink};
  for (size_t next = 0; next < queue.size(); ++next) {
    const int vertex = queue[next];
    for (const int edge : edges_from_[vertex]) {
      const int before = edges_[edge].to;
      if (distances_[before] >= 0 || edges_[edge ^ 1].room == 0) continue;
      distances_[before] = distances_[vertex] + 1;
      queue.push_back(before);
    }
  }
}

void MinCut::SaturateShortestPaths() {
  std::vector<size_t> tried(edges_from_.size());
  std::vector<int> path;
  while (true) {
    const int vertex = path.empty() ? kSource : edges_[path.back()].to;
    if (vertex == kSink) {
      int64_t amount = kUncuttable;
      for (const int edge : path) amount = std::min(amount, edges_[edge].room);
      for (const int edge : path) {
        edges_[edge].room -= amount;
        edges_[edge ^ 1].room += amount;
      }
      path.erase(std::ranges::find_if(path, [&](int edge) { return edges_[edge].room == 0; }),
                 path.end());
    } else if (tried[vertex] < edges_from_[vertex].size()) {
      const int edge = edges_from_[vertex][tried[vertex]];
      if (edges_[edge].room > 0 && distances_[edges_[edge].to] == distances_[vertex] - 1) {
        path.push_back(edge);
      } else {
        ++tried[vertex];
      }
    } else if (path.empty()) {
      return;
    } else {
      distances_[vertex] = -1;
      path.pop_back();
    }
  }
}

}  // namespace onnxmill::internal::precision
