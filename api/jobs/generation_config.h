#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/options/options.h"

// What --for-generation reads of a Hugging Face folder, and writes for onnxruntime-genai.
namespace onnxmill::internal {

inline constexpr char kGenerationConfig[] = "genai_config.json";

// Takes the context length from the config.json that goes with the model, unless a flag gave it.
absl::Status ReadContextLength(const std::string& model_path, Options& options);

// Whether the model's configuration and tokenizer lie in the folder above its own, as they do for
// `onnx/model.onnx`.
bool IsConfiguredAbove(const std::string& model_path);

// The text of genai_config.json for a saved model, which that file knows as `file_name`. Token ids
// and the defaults for sampling come from the files in `settings_folder`, as far as there are any.
absl::StatusOr<std::string> MakeGenerationConfig(const std::string& model_path,
                                                 const std::string& file_name,
                                                 const std::string& settings_folder,
                                                 const Target& target,
                                                 std::vector<std::string>& warnings);

}  // namespace onnxmill::internal
