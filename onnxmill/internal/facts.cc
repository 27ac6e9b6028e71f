// What graphs and patches can be asked about shapes and about the target.

#include "onnxmill/internal/access.h"
#include "toolkit/proto/schema.h"

namespace onnxmill {

using internal::Access;

bool internal::TargetHas(const Target& target, const Model& model, std::string_view op) {
  const Signature* signature = FindSignature(op, model.opset());
  return signature && !signature->deprecated && target.kernels->HasOperator(op, model.opset());
}

std::optional<std::vector<Size>> internal::SizesOf(const Facts& facts) {
  if (!facts.shape) return std::nullopt;
  std::vector<Size> sizes;
  for (const Dim& dim : *facts.shape) sizes.push_back(Access::Wrap(dim));
  return sizes;
}

Size::Size(int64_t constant) : inner_(std::make_shared<internal::Dim>(constant)) {}
std::optional<int64_t> Size::constant() const { return inner_->constant(); }
std::string Size::ToString() const { return inner_->ToString(); }
bool operator==(const Size& a, const Size& b) { return Access::Of(a) == Access::Of(b); }
Size operator+(const Size& a, const Size& b) { return Access::Wrap(Access::Of(a) + Access::Of(b)); }
Size operator*(const Size& a, const Size& b) { return Access::Wrap(Access::Of(a) * Access::Of(b)); }

}  // namespace onnxmill
