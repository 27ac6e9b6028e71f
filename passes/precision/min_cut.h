#pragma once

#include <cstdint>
#include <vector>

namespace onnxmill::internal::precision {

// Parts vertices into the side of a source and that of a sink, so that the edges from the first to
// the second cost as little as possible. Dinic's method, without recursion.
class MinCut {
 public:
  static constexpr int kSource = 0;
  static constexpr int kSink = 1;
  static constexpr int64_t kUncuttable = int64_t{1} << 50;

  int AddVertex();
  void AddEdge(int from, int to, int64_t cost);
  // Whether each vertex lies with the sink. One that may lie on either side lies with the source.
  std::vector<bool> SinkSide() &&;

 private:
  struct Edge {
    int to;
    int64_t room;
  };

  void MeasureDistancesToSink();
  void SaturateShortestPaths();

  std::vector<Edge> edges_;  // Each is followed or preceded by its reverse: index ^ 1.
  std::vector<std::vector<int>> edges_from_ = {{}, {}};
  std::vector<int> distances_;  // Along edges with room; -1 where there is no path.
};

}  // namespace onnxmill::internal::precision
