// onnxmill._native: the C++ library, as the package beside it needs it. Users see only that
// package.

#include <atomic>
#include <deque>
#include <variant>

#include "api/options/flags.h"
#include "io/weights.h"
#include "nanobind/stl/filesystem.h"
#include "nanobind/stl/tuple.h"
#include "onnxmill/internal/access.h"
#include "onnxmill/internal/transform.h"
#include "python/binding.h"
#include "toolkit/base/text.h"

namespace onnxmill {
namespace {

namespace nb = nanobind;
using internal::Access;
using internal::python::Failure;
using internal::python::Take;
using Path = std::filesystem::path;
using Input = std::variant<Path, const Model*>;
using Printed = std::pair<std::string, std::string>;  // Text and JSON.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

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

  // `run` returns whether it succeeded. It stays here, since jobs copy their options without the
  // GIL.
  void AddPass(std::string name, nb::object run, bool repeats) {
    options_.Add(Pass{std::move(name),
                      [&run = own_passes_.emplace_back(std::move(run))](Graph graph) {
                        const nb::gil_scoped_acquire gil;
                        return nb::cast<bool>(run(Graph(graph))) ? absl::OkStatus()
                                                                 : absl::CancelledError();
                      },
                      repeats});
  }
  void AddPattern(std::string name, std::string op, nb::object match, bool repeats) {
    options_.Add(
        Pattern{std::move(name), std::move(op),
                [&match = own_passes_.emplace_back(std::move(match))](Node node, Patch& patch) {
                  const nb::gil_scoped_acquire gil;
                  if (!nb::cast<bool>(match(Node(node), Patch(patch))))
                    throw Failure(absl::CancelledError());
                },
                repeats});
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
  Printed Diff(const Input& a, const Input& b) const {
    return Print(Take(onnxmill::Diff(SourceOf(a), SourceOf(b), options_)).report);
  }
  Printed Profile(const std::vector<Input>& inputs) const {
    std::vector<Source> sources;
    sources.reserve(inputs.size());
    for (const Input& input : inputs) sources.push_back(SourceOf(input));
    return Print(Take(onnxmill::Profile(sources, options_)));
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
  std::deque<nb::object> own_passes_;
  std::atomic<bool> should_pause_ = false;
  std::atomic<bool> is_cancelled_ = false;
  Options options_;
};

void BindModel(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def("clone", [](const Model& model) { return Take(model.Clone()); })
      .def("graph", &Model::graph, nb::keep_alive<0, 1>())
      .def("import_domain", &Model::ImportDomain);
  module.def("create", [](int64_t opset) { return Take(Model::Create(opset)); });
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

// Each flag of a command: the name of its value, its choices, and whether it may be given again.
auto Flags(std::string_view command) {
  std::map<std::string, std::tuple<std::string, std::vector<std::string>, bool>> flags;
  for (const internal::Flag& flag : internal::FlagsOf(command))
    flags[flag.name] = {flag.value_name, flag.choices, flag.repeatable};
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
  onnxmill::internal::python::BindGraph(module);
  onnxmill::BindModel(module);
  nb::class_<Call>(module, "Call")
      .def(nb::init<const std::vector<onnxmill::internal::Setting>&, nb::object, nb::object>(),
           nb::arg(), nb::arg().none(), nb::arg())
      .def("add_pass", &Call::AddPass)
      .def("add_pattern", &Call::AddPattern)
      .def("cancel", &Call::Cancel)
      .def("request_pause", &Call::RequestPause)
      .def("transform", &Call::Transform, nb::arg(), nb::arg(), nb::arg().none(), WithoutGil())
      .def("save", &Call::Save, WithoutGil())
      .def("inspect", &Call::Inspect, WithoutGil())
      .def("verify", &Call::Verify, WithoutGil())
      .def("diff", &Call::Diff, WithoutGil())
      .def("profile", &Call::Profile, WithoutGil())
      .def("train_artifacts", &Call::TrainArtifacts, WithoutGil());
}
