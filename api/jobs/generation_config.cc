#include "api/jobs/generation_config.h"

#include <algorithm>

#include "api/reports/json.h"
#include "io/load.h"
#include "passes/generation/decoder.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {
namespace {

constexpr char kConfig[] = "config.json";

// Null if there is no such file.
absl::StatusOr<Json> ReadSettings(const std::string& folder, const std::string& name) {
  const std::string path = JoinPath(folder, name);
  if (!FindFile(path)) return Json();
  MILL_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path));
  absl::StatusOr<Json> json = Json::Parse(text);
  MILL_RETURN_IF_ERROR(InContext(path, json.status()));
  return json;
}

// A model that also sees or hears keeps the settings of its decoder apart.
Json Setting(const Json& config, std::string_view key) {
  Json value = config[key];
  return value.is_null() ? config["text_config"][key] : std::move(value);
}

Json DescribeDecoder(const Decoder& decoder, const std::string& file_name, const Target& target) {
  const std::vector<CacheLink> links = FindCacheLinks(decoder.tokens->graph().model());
  const Dims cache = CacheDims(*decoder.caches[0], 0, 0);
  Json providers = Json::Array();
  if (target.runs_on_gpu) providers.Push(Json::Object().Set("cuda", Json::Object()));
  return Json::Object()
      .Set("filename", file_name)
      .Set("session_options", Json::Object().Set("provider_options", std::move(providers)))
      .Set("num_hidden_layers", std::ssize(links) / 2)
      .Set("num_attention_heads", links[0].attention->Int("num_heads", 0))
      .Set("num_key_value_heads", cache[1])
      .Set("head_size", cache[3])
      .Set("inputs", Json::Object()
                         .Set("input_ids", decoder.tokens->name())
                         .Set("attention_mask", decoder.mask->name())
                         .Set("past_key_names", "past_key_values.%d.key")
                         .Set("past_value_names", "past_key_values.%d.value"))
      .Set("outputs", Json::Object()
                          .Set("logits", decoder.logits->name())
                          .Set("present_key_names", "present.%d.key")
                          .Set("present_value_names", "present.%d.value"));
}

absl::Status CheckUniformCaches(const Decoder& decoder) {
  const auto differs = [&](const Value* cache) {
    return CacheDims(*cache, 0, 0) != CacheDims(*decoder.caches[0], 0, 0);
  };
  const auto other = std::ranges::find_if(decoder.caches, differs);
  if (other == decoder.caches.end()) return absl::OkStatus();
  return ModelError("its layers differ in their heads, as at '", (*other)->name(), "'");
}

}  // namespace

bool IsConfiguredAbove(const std::string& model_path) {
  const std::string folder = FolderOf(model_path);
  return !FindFile(JoinPath(folder, kConfig)) && NameOf(folder) == "onnx" &&
         FindFile(JoinPath(FolderOf(folder), kConfig));
}

absl::Status ReadContextLength(const std::string& model_path, Options& options) {
  GenerationOptions& generation = options.passes.generation;
  if (!generation.is_wanted || generation.context_length) return absl::OkStatus();
  const std::string folder = FolderOf(model_path);
  MILL_ASSIGN_OR_RETURN(
      const Json config,
      ReadSettings(IsConfiguredAbove(model_path) ? FolderOf(folder) : folder, kConfig));
  for (const char* key : {"max_position_embeddings", "n_positions", "max_seq_len", "seq_length"}) {
    const int64_t length = Setting(config, key).integer().value_or(0);
    if (length < GenerationOptions::kShortestContext) continue;
    generation.context_length = std::min(length, GenerationOptions::kLongestContext);
    // The cache of results goes by the settings.
    options.settings.emplace_back("context-length", std::to_string(*generation.context_length));
    break;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> MakeGenerationConfig(const std::string& model_path,
                                                 const std::string& file_name,
                                                 const std::string& settings_folder,
                                                 const Target& target,
                                                 std::vector<std::string>& warnings) {
  MILL_ASSIGN_OR_RETURN(const LoadedModel loaded, LoadModel(model_path));
  const std::optional<int64_t> context_length = ContextLengthOf(*loaded.model);
  if (!context_length) return ModelError("it was not built for generation");
  MILL_ASSIGN_OR_RETURN(const Decoder decoder, FindDecoder(*loaded.model));
  MILL_RETURN_IF_ERROR(CheckUniformCaches(decoder));
  ShapeAnalysis shapes;
  const Facts& logits = shapes.Of(decoder.logits);
  MILL_ASSIGN_OR_RETURN(const Json config, ReadSettings(settings_folder, kConfig));
  MILL_ASSIGN_OR_RETURN(const Json defaults,
                        ReadSettings(settings_folder, "generation_config.json"));
  std::optional<int64_t> vocabulary = logits.rank() == 3 ? logits.dim(2).constant() : std::nullopt;
  if (!vocabulary) vocabulary = Setting(config, "vocab_size").integer();
  if (!vocabulary) return ModelError("the size of its vocabulary is not known");

  Json model = Json::Object()
                   .Set("type", "decoder")
                   .Set("context_length", *context_length)
                   .Set("vocab_size", *vocabulary);
  for (const std::string_view key : {"bos_token_id", "eos_token_id", "pad_token_id"}) {
    Json id = defaults[key].is_null() ? Setting(config, key) : defaults[key];
    // Many models have no token for padding, and the first for the end then serves.
    if (key == "pad_token_id" && id.integer().value_or(-1) < 0) id = model["eos_token_id"];
    if (id.is_array() && key != "eos_token_id" && !id.items().empty())
      id = std::move(id.items()[0]);
    if (id.is_array() || id.integer()) model.Set(key, std::move(id));
  }
  if (model["eos_token_id"].is_null()) {
    warnings.push_back(
        absl::StrCat("no ", kConfig, " in '", settings_folder,
                     "' names the token that ends a text; add eos_token_id and pad_token_id to ",
                     kGenerationConfig));
  }
  model.Set("decoder", DescribeDecoder(decoder, file_name, target));

  Json search =
      Json::Object().Set("past_present_share_buffer", true).Set("max_length", *context_length);
  for (const char* key : {"do_sample", "temperature", "top_k", "top_p", "repetition_penalty"}) {
    if (!defaults[key].is_null()) search.Set(key, defaults[key]);
  }
  return Json::Object().Set("model", std::move(model)).Set("search", std::move(search)).ToString();
}

}  // namespace onnxmill::internal
