#pragma once

#include <string>
#include <vector>

#include "passes/target.h"

namespace onnxmill::internal {

// The nodes of one operator that a target won't run for one reason.
struct ObstacleGroup {
  std::string op_type;
  std::string reason;
  std::vector<std::string> nodes;  // Their names, or else those of their results.
};

// In the order of their first nodes.
std::vector<ObstacleGroup> FindObstacles(const Target& target, const Model& model,
                                         ShapeAnalysis& shapes);

// "for qnn, 2 Einsum nodes, such as 'q', stand in the way: QNN lacks the operator".
std::string DescribeObstacles(const std::string& target, const ObstacleGroup& group);

}  // namespace onnxmill::internal
