#include "api/jobs/obstacles.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "toolkit/ir/qualified_type.h"

namespace onnxmill::internal {

std::vector<ObstacleGroup> FindObstacles(const Target& target, const Model& model,
                                         ShapeAnalysis& shapes) {
  std::vector<ObstacleGroup> groups;
  absl::flat_hash_map<std::pair<std::string, std::string>, size_t> places;
  for (const auto& [node, reason] : target.kernels->FindObstacles(model, shapes)) {
    const std::string op_type = QualifiedType(*node);
    const auto [place, is_new] = places.try_emplace({op_type, reason}, groups.size());
    if (is_new) groups.push_back({op_type, reason});
    groups[place->second].nodes.push_back(LabelOf(*node));
  }
  return groups;
}

std::string DescribeObstacles(const std::string& target, const ObstacleGroup& group) {
  const std::string nodes = group.nodes.size() == 1
                                ? absl::StrCat(group.op_type, " node '", group.nodes[0], "' stands")
                                : absl::StrCat(group.nodes.size(), " ", group.op_type,
                                               " nodes, such as '", group.nodes[0], "', stand");
  return absl::StrCat("for ", target, ", ", nodes, " in the way: ", group.reason);
}

}  // namespace onnxmill::internal
