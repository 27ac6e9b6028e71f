#include <algorithm>

#include "api/options/table.h"

namespace onnxmill::internal {
namespace {

// The default target can't serve, so the first that can takes its place.
absl::Status AskForGeneration(Options& options, std::string_view text) {
  MILL_ASSIGN_OR_RETURN(options.passes.generation.is_wanted, ParseBool(text));
  if (options.passes.generation.is_wanted && !options.Names("target"))
    options.passes.goal.target = *std::ranges::find_if(AllTargets(), &Target::generation);
  return absl::OkStatus();
}

}  // namespace

void AddGenerationFlags(FlagTable& table) {
  table.StartGroup("Generation", {"optimize"});
  table.Add("for-generation", "", "Build a decoder for generating text, as onnxruntime-genai does",
            AskForGeneration);
  table.Add("context-length", "N",
            "The most tokens that it takes (default: from config.json, else 8192)",
            [](Options& o, std::string_view text) {
              return Store(ParseInteger(text, GenerationOptions::kShortestContext,
                                        GenerationOptions::kLongestContext),
                           o.passes.generation.context_length);
            });
}

}  // namespace onnxmill::internal
