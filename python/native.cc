// onnxmill._native: the C++ library, as the package beside it needs it. Users see only that
// package.

#include <atomic>
#include <variant>

#include "api/options/flags.h"
#include "io/weights.h"
#include "nanobind/nanobind.h"
#include "nanobind/ndarray.h"
#include "nanobind/stl/filesystem.h"
#include "nanobind/stl/map.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/tuple.h"
#include "nanobind/stl/variant.h"
#include "nanobind/stl/vector.h"
#include "onnxmill/internal/access.h"
#include "onnxmill/internal/transform.h"
#include "toolkit/base/text.h"

namespace onnxmill {
namespace {

namespace nb = nanobind;
using internal::Access;
using Path = std::filesystem::path;
using Input = std::variant<Path, const Model*>;
using Printed = std::pair<std::string, std::string>;  // Text and JSON.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

struct Failure : std::exception {
  explicit Failure(absl::Status status) : status(std::move(status)) {}
  absl::Status status;
};

void Check(absl::Status status) {
  if (!status.ok()) throw Failure(std::move(status));
}

template <typename T>
T Take(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

void Translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    const nb::object type =
        nb::module_::import_("onnxmill._errors")
            .attr("for_status")(absl::StatusCodeToString(failure.status.code()));
    PyErr_SetString(type.ptr(), internal::Printable(failure.status.message()).c_str());
  }
}

// The options of one job, which another thread may cancel or pause.
class Call {
 public:
  // Neither callback may raise.
  Call(const std::vector<internal::Setting>& settings, nb::object progress, nb::object pause)
      : progress_(std::move(progress)), pause_(std::move(pause)) {
    for (const auto& [flag, value] : settings) options_.Set(flag, value);
    options_.CancelWhen([this] {
      if (should_pause_) {
        const nb::gil_scoped_acquire gil;
        pause_();
      }
      return is_cancelled_.load();
    });
    if (progress_.is_none()) return;
    options_.OnProgress([this](std::string_view activity, int64_t done, int64_t total) {
      const nb::gil_scoped_acquire gil;
      progress_(internal::Printable(activity), done, total);
    });
  }

  void Cancel() { is_cancelled_ = true; }
  // While this is on, the job calls `pause` between its units of work.
  void RequestPause(bool on) { should_pause_ = on; }

  std::pair<Model, Printed> Transform(bool optimize, const Input& input,
                                      const std::optional<Path>& output) const {
    Model result = Take(Model::Create(1));
    const auto job = optimize ? internal::Job::kOptimize : internal::Job::kConvert;
    Printed report =
        Print(Take(internal::Transform(job, SourceOf(input), output, options_, &result)));
    return {std::move(result), std::move(report)};
  }
  Printed Save(const Model& model, const Path& path) const {
    return Print(Take(model.Save(path, options_)));
  }
  Printed Inspect(const Input& input) const {
    return Print(Take(onnxmill::Inspect(SourceOf(input), options_)));
  }
  Printed Verify(const Input& a, const Input& b) const {
    return Print(Take(onnxmill::Verify(SourceOf(a), SourceOf(b), options_)).report);
  }
  Printed TrainArtifacts(const Input& input, const Path& folder) const {
    return Print(Take(onnxmill::TrainArtifacts(SourceOf(input), folder, options_)));
  }

 private:
  static Printed Print(Report report) { return {std::move(report.text), std::move(report.json)}; }
  static Source SourceOf(const Input& input) {
    const Path* path = std::get_if<Path>(&input);
    return path ? Source(path->string()) : Source(*std::get<const Model*>(input));
  }

  nb::object progress_;
  nb::object pause_;
  std::atomic<bool> should_pause_ = false;
  std::atomic<bool> is_cancelled_ = false;
  Options options_;
};

using ConstBytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Bytes = nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

Value SetWeight(Model& model, Value value, int type, std::vector<int64_t> dims,
                const ConstBytes& bytes) {
  const Tensor tensor = Take(Tensor::FromMemory(DataType{type}, std::move(dims), bytes.data(),
                                                static_cast<int64_t>(bytes.size()),
                                                std::make_shared<ConstBytes>(bytes)));
  const Value weight = model.graph().SetWeight(value, tensor);
  Check(Access::TakeMisuse(model));
  return weight;
}

std::vector<std::pair<nb::bytes, Value>> WithNames(const std::vector<Value>& values) {
  std::vector<std::pair<nb::bytes, Value>> named;
  for (const Value value : values)
    named.emplace_back(nb::bytes(value.name().data(), value.name().size()), value);
  return named;
}

void BindModel(nb::module_& module) {
  nb::class_<Value>(module, "Value")
      .def("type", [](Value value) { return static_cast<int>(value.weight().value().type()); })
      .def("dims", [](Value value) { return value.weight().value().dims(); })
      .def("byte_size", [](Value value) { return value.weight().value().byte_size(); })
      .def("read", [](Value value, const Bytes& out) {
        const Tensor tensor = value.weight().value();
        const nb::gil_scoped_release release;
        Check(tensor.Read(0, static_cast<int64_t>(out.size()), out.data()));
      });
  nb::class_<Model>(module, "Model")
      .def("clone", [](const Model& model) { return Take(model.Clone()); })
      .def("inputs", [](Model& model) { return WithNames(model.graph().inputs()); })
      .def("weights", [](Model& model) { return WithNames(model.graph().weights()); })
      .def("set_weight", SetWeight);
  module.def("load", [](const Path& path) { return Take(Model::Load(path)); }, WithoutGil());
  module.def("load_bytes", [](const nb::bytes& bytes, const Path& folder) {
    std::string copy(bytes.c_str(), bytes.size());
    const nb::gil_scoped_release release;
    return Take(Model::FromBytes(std::move(copy), folder));
  });
  module.def(
      "load_unnamed",
      [](const Path& path, const Path& folder) {
        return Take(Access::Wrap(LoadModel(Take(internal::OpenNamelessBytes(path)), folder)));
      },
      WithoutGil());
}

// Each flag of a command, and whether it may be given again.
std::map<std::string, bool> Flags(std::string_view command) {
  std::map<std::string, bool> flags;
  for (const internal::Flag& flag : internal::FlagsOf(command)) flags[flag.name] = flag.repeatable;
  return flags;
}

}  // namespace
}  // namespace onnxmill

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  namespace nb = nanobind;
  using onnxmill::Call;
  using onnxmill::WithoutGil;
  // Models that a script still holds when it ends are no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(onnxmill::Translate);
  module.attr("version") = onnxmill::Version();
  module.def("printable",
             [](std::string_view text) { return onnxmill::internal::Printable(text); });
  module.def("flags", onnxmill::Flags);
  onnxmill::BindModel(module);
  nb::class_<Call>(module, "Call")
      .def(nb::init<const std::vector<onnxmill::internal::Setting>&, nb::object, nb::object>(),
           nb::arg(), nb::arg().none(), nb::arg())
      .def("cancel", &Call::Cancel)
      .def("request_pause", &Call::RequestPause)
      .def("transform", &Call::Transform, nb::arg(), nb::arg(), nb::arg().none(), WithoutGil())
      .def("save", &Call::Save, WithoutGil())
      .def("inspect", &Call::Inspect, WithoutGil())
      .def("verify", &Call::Verify, WithoutGil())
      .def("train_artifacts", &Call::TrainArtifacts, WithoutGil());
}
