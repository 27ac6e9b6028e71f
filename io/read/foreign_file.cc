#include "io/read/foreign_file.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal::io {
namespace {

using std::string_view_literals::operator""sv;

struct Format {
  size_t offset;
  std::string_view magic;
  std::string_view name;
  std::string_view advice;
};

constexpr std::string_view kExport = "export the model to ONNX first";
constexpr std::string_view kUnpack = "unpack it first";
constexpr Format kFormats[] = {
    {4, "\0\0\0\0{"sv, "a safetensors file, which holds weights but no graph", kExport},
    {0, "GGUF", "a GGUF file", "export the original model to ONNX"},
    {4, "ORTM", "in ONNX Runtime's .ort format", "use the .onnx file that it was made from"},
    {4, "ODTC", "a training checkpoint", "give it to --checkpoint, beside the model"},
    {4, "TFL3", "a TensorFlow Lite model", kExport},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model", kExport},
    {0, "\x93NUMPY", "a NumPy array", "give the .onnx file"},
    {0, "\x80\x02", "a Python pickle, such as a PyTorch checkpoint", kExport},
    {0, "\x80\x03", "a Python pickle, such as a PyTorch checkpoint", kExport},
    {0, "\x80\x04", "a Python pickle, such as a PyTorch checkpoint", kExport},
    {0, "\x80\x05", "a Python pickle, such as a PyTorch checkpoint", kExport},
    {0, "PK\x03\x04", "a zip archive or a PyTorch checkpoint",
     "unpack it, or export the model to ONNX first"},
    {0, "PK\x05\x06", "an empty zip archive", "download it again"},
    {0, "\x1f\x8b", "a gzip archive", kUnpack},
    {257, "ustar", "a tar archive", kUnpack},
    {0, "ONNXMETA", "the metadata sidecar of a model", "give the .onnx file beside it"},
};

absl::StatusOr<std::string> ReadHead(const ByteSource& file, int64_t size = 512) {
  std::string head(std::min(file.size(), size), '\0');
  MILL_RETURN_IF_ERROR(file.ReadAt(0, std::ssize(head), head.data()));
  return head;
}

std::string_view TextOf(std::string_view head) {
  if (head.starts_with("\xef\xbb\xbf")) head.remove_prefix(3);
  return absl::StripLeadingAsciiWhitespace(head);
}

// A model starts with its IR version, and what follows may be any text.
bool StartsWithIrVersion(std::string_view head) {
  return head.size() > 1 && head[0] == '\x08' && head[1] != '\0';
}

}  // namespace

absl::StatusOr<bool> StartsAsBinaryModel(const ByteSource& file) {
  MILL_ASSIGN_OR_RETURN(const std::string head, ReadHead(file, 2));
  return StartsWithIrVersion(head);
}

// The header, in angle brackets, comes first. Comments may precede it.
absl::StatusOr<bool> StartsAsTextModel(const ByteSource& file) {
  MILL_ASSIGN_OR_RETURN(const std::string head, ReadHead(file, 16 << 10));
  const std::string_view text = TextOf(head);
  return (text.starts_with('<') || text.starts_with('#')) &&
         (absl::StrContains(text, "ir_version") || absl::StrContains(text, "opset_import"));
}

absl::Status RefusePlaceholder(const ByteSource& file) {
  MILL_ASSIGN_OR_RETURN(const std::string head, ReadHead(file));
  const std::string_view text = TextOf(head);
  if (head.empty()) return ModelError("it is empty; download or export it again");
  if (text.starts_with("version https://git-lfs")) {
    return ModelError("it is a Git LFS pointer, not the file itself; run `git lfs pull`");
  }
  for (const std::string_view start : {"<!doctype html", "<html", "<head", "<body", "<?xml"}) {
    if (!absl::StartsWithIgnoreCase(text, start)) continue;
    return ModelError("it is an ", start == "<?xml" ? "XML" : "HTML",
                      " page, not the file itself; download it again from a direct link");
  }
  return absl::OkStatus();
}

absl::Status RefuseForeignFile(const ByteSource& file) {
  MILL_RETURN_IF_ERROR(RefusePlaceholder(file));
  MILL_ASSIGN_OR_RETURN(const std::string head, ReadHead(file));
  for (const Format& format : kFormats) {
    if (StartsWithIrVersion(head) && format.magic[0] != '\0') continue;
    if (head.size() < format.offset || !head.substr(format.offset).starts_with(format.magic)) {
      continue;
    }
    return ModelError("it is ", format.name, ", not an ONNX model; ", format.advice);
  }
  const auto is_text = [](char c) { return absl::ascii_isspace(c) || !absl::ascii_iscntrl(c); };
  if (!std::ranges::all_of(head, is_text)) return absl::OkStatus();
  if (TextOf(head).starts_with('{')) return ModelError("it is JSON, not an ONNX model");
  return ModelError("it is text, not an ONNX model; if it is in ONNX's text syntax, give it a ",
                    "name that ends in .onnxtxt");
}

}  // namespace onnxmill::internal::io
