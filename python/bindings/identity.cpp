#include <nanobind/stl/variant.h>

#include "bindings.h"
#include "lingauss/explanation.h"
#include "lingauss/gallery.h"
#include "lingauss/tuning.h"

namespace lingauss {
namespace {

void bind_joint_bayesian(nb::module_& module) {
  using Model = JointBayesian;
  nb::class_<Model>(module, "JointBayesian")
      .def_prop_ro("columns", &Model::columns)
      .def_prop_ro("directions", &Model::directions)
      .def_prop_ro("rank", &Model::rank)
      .def_prop_ro("mean", [](const Model& self) -> Vector { return self.parameters().mean; })
      .def_prop_ro("between_variances",
                   [](const Model& self) -> Vector { return self.parameters().between_variances; })
      .def_prop_ro("projection", [](const Model& self) -> Matrix { return self.parameters().projection; })
      .def("between_covariance", &Model::between_covariance, ReleaseGil())
      .def("within_covariance", &Model::within_covariance, ReleaseGil())
      .def(
          "pair_form",
          [](const Model& self) {
            auto [a, g] = self.pair_form();
            return std::pair(std::move(a), std::move(g));
          },
          ReleaseGil())
      .def(
          "posterior",
          [](const Model& self, Rows samples) {
            auto [identity, variations] = self.posterior(samples);
            return std::pair(std::move(identity), std::move(variations));
          },
          ReleaseGil())
      .def(
          "sample",
          [](const Model& self, Index identities, Index per_identity, std::uint64_t seed) {
            auto [rows, labels] = self.sample(identities, per_identity, seed);
            return std::pair(std::move(rows), to_array(labels));
          },
          ReleaseGil())
      .def("log_likelihood", &Model::log_likelihood, ReleaseGil());
}

void bind_verifier(nb::module_& module) {
  nb::enum_<Rescaling>(module, "Rescaling")
      .value("none", Rescaling::none)
      .value("weighted", Rescaling::weighted)
      .value("kaldi", Rescaling::kaldi)
      .value("simple", Rescaling::simple);
  nb::class_<HeldOutFigures>(module, "HeldOutFigures")
      .def_ro("identities", &HeldOutFigures::identities)
      .def_ro("eer", &HeldOutFigures::eer)
      .def_ro("min_cllr", &HeldOutFigures::min_cllr)
      .def_ro("cosine_eer", &HeldOutFigures::cosine_eer);
  nb::class_<Verifier>(module, "Verifier")
      .def_prop_ro("columns", &Verifier::columns)
      .def_prop_ro("model", [](const Verifier& self) -> JointBayesian { return self.model(); })
      .def_prop_ro("rescaling", [](const Verifier& self) { return self.chain().rescaling; })
      .def_prop_ro("stages",
                   [](const Verifier& self) {
                     std::vector<std::string> names;
                     for (const Stage& stage : self.chain().stages) names.emplace_back(name_of(stage));
                     return names;
                   })
      .def_prop_ro("calibration", &Verifier::calibration)
      .def_prop_ro("session_correlation",
                   [](const Verifier& self) { return self.chain().session_correlation; })
      .def_prop_ro("held_out", [](const Verifier& self) { return self.chain().held_out; })
      .def_prop_ro("linkage", [](const Verifier& self) { return self.chain().linkage; })
      .def("bounded", &Verifier::bounded)
      .def("raw", [](const Verifier& self) { return self.with_calibration({}); })
      .def("transform", &Verifier::transform, ReleaseGil())
      .def("recalibrate", &Verifier::recalibrate, ReleaseGil())
      .def(
          "adapt",
          [](const Verifier& self, const Dataset& data, std::optional<double> within_share,
             std::optional<double> between_share, const Execution& execution) {
            return self.adapt(data, {within_share, between_share}, execution);
          },
          "data"_a, "within_share"_a.none(), "between_share"_a.none(), "execution"_a, ReleaseGil());
}

void bind_warnings(nb::module_& module) {
  nb::class_<Warnings>(module, "Warnings")
      .def(nb::init<>())
      .def("name_rows",
           [](Warnings& self, const nb::typed<nb::callable, std::string(Index)>& name_of) {
             self.name_rows([&](Index row) { return nb::cast<std::string>(name_of(row)); });
           })
      .def("name_table", &Warnings::name_table)
      .def("messages", &Warnings::messages, "columns"_a = nb::list());
}

void bind_explanation(nb::module_& module) {
  nb::class_<SideChecks>(module, "SideChecks")
      .def_ro_static("level", &SideChecks::kLevel)
      .def_ro("is_mixed", &SideChecks::is_mixed)
      .def_ro("is_atypical", &SideChecks::is_atypical)
      .def_ro("cautions", &SideChecks::cautions);
  nb::class_<Explanation>(module, "Explanation")
      .def_ro("score", &Explanation::score)
      .def_ro("bounded_score", &Explanation::bounded_score)
      .def_ro("raw_score", &Explanation::raw_score)
      .def_ro("similarity", &Explanation::similarity)
      .def_ro("typicality", &Explanation::typicality)
      .def_ro("contributions", &Explanation::contributions)
      .def_ro("enroll_homogeneity", &Explanation::enroll_homogeneity)
      .def_ro("test_homogeneity", &Explanation::test_homogeneity)
      .def_ro("enroll_p_values", &Explanation::enroll_p_values)
      .def_ro("test_p_values", &Explanation::test_p_values)
      .def_ro("enroll_checks", &Explanation::enroll_checks)
      .def_ro("test_checks", &Explanation::test_checks)
      .def_prop_ro(
          "rows", [](const Explanation& self) { return to_array(self.rows); }, nb::rv_policy::move)
      .def_ro("groups", &Explanation::groups);
  module.def("typicality", typicality, ReleaseGil());
  module.def(
      "explain",
      [](const Verifier& verifier, Rows enroll, Rows test, std::span<const Index> enroll_sessions,
         std::span<const Index> test_sessions, const Execution& execution, Warnings* warnings) {
        return explain(verifier, {enroll, enroll_sessions}, {test, test_sessions}, execution, warnings);
      },
      "verifier"_a, "enroll"_a, "test"_a, "enroll_sessions"_a.none(), "test_sessions"_a.none(), "execution"_a,
      "warnings"_a, ReleaseGil());
}

void bind_sets(nb::module_& module) {
  nb::class_<SetBuilder>(module, "SetBuilder")
      .def(
          "__init__",
          [](SetBuilder* self, const Verifier& verifier, bool float32) {
            new (self) SetBuilder(verifier, float32 ? Precision::float32 : Precision::float64);
          },
          "verifier"_a, "float32"_a)
      .def("add", &SetBuilder::add, "rows"_a, "sets"_a.none(), "sessions"_a.none(), "counts"_a.none(),
           "execution"_a, "warnings"_a, ReleaseGil())
      .def(
          "finish",
          [](SetBuilder& self, const Execution& execution) { return std::move(self).finish(execution); },
          ReleaseGil());
  nb::class_<Sets>(module, "Sets")
      .def("normalize_against", &Sets::normalize_against, ReleaseGil())
      .def("__len__", &Sets::size)
      .def_prop_ro("float32", [](const Sets& self) { return self.precision() == Precision::float32; });

  module.def("score_pairs", score_pairs, ReleaseGil());
  module.def("score_trials",
             [](const Sets& enroll, const Sets& test,
                nb::ndarray<const Index, nb::shape<-1, 2>, nb::c_contig> trials, const Execution& execution) {
               const nb::gil_scoped_release released;
               return score_trials(
                   enroll, test, {reinterpret_cast<const Trial*>(trials.data()), trials.shape(0)}, execution);
             });
  module.def("require_score_matrix", require_score_matrix);
  module.def("score_into", [](const Sets& enroll, const Sets& test,
                              nb::ndarray<nb::ndim<2>, nb::c_contig> out, const Execution& execution) {
    const auto fill = [&]<class T>(T* data) {
      const nb::gil_scoped_release released;
      score_rows(enroll, test, 0, Eigen::Map<MatrixOf<T>>(data, out.shape(0), out.shape(1)), execution);
    };
    if (out.dtype() == nb::dtype<float>()) return fill(static_cast<float*>(out.data()));
    if (out.dtype() == nb::dtype<double>()) return fill(static_cast<double*>(out.data()));
    throw nb::type_error("scores are float32 or float64");
  });
  module.def("search", search, ReleaseGil());
  module.def("search_rows", search_rows, ReleaseGil());
  module.def(
      "embed",
      [](const Sets& sets, bool is_test, Index other_count, bool compact) {
        return embed(sets, is_test ? Side::test : Side::enroll, {other_count, compact});
      },
      ReleaseGil());
  nb::class_<Matches>(module, "Matches")
      .def_rw("scores", &Matches::scores)
      .def_rw("indices", &Matches::indices);
}

void bind_gallery(nb::module_& module) {
  nb::class_<Gallery>(module, "Gallery")
      .def(nb::init<Verifier>())
      .def(
          "add",
          [](Gallery& self, const std::vector<std::string>& labels, const std::vector<std::string>& sessions,
             Rows rows, const Execution& execution,
             Warnings* warnings) { self.add(labels, sessions, rows, execution, warnings); },
          ReleaseGil())
      .def("remove", &Gallery::remove)
      .def("normalize_against",
           nb::overload_cast<Rows, Index, const Execution&, Warnings*>(&Gallery::normalize_against),
           ReleaseGil())
      .def("verify",
           nb::overload_cast<const std::string&, Rows, std::span<const Index>, const Execution&, Warnings*>(
               &Gallery::verify, nb::const_),
           "label"_a, "rows"_a, "sessions"_a.none(), "execution"_a, "warnings"_a, ReleaseGil())
      .def_prop_ro("is_normalized", [](const Gallery& self) { return self.cohort().has_value(); })
      .def("search", &Gallery::search, "probes"_a, "k"_a, "threshold"_a.none(), "execution"_a,
           "warnings"_a = nb::none(), ReleaseGil())
      .def("__len__", &Gallery::size)
      .def("__contains__", &Gallery::contains)
      .def("label", [](const Gallery& self, std::size_t number) { return to_text(self.labels().at(number)); })
      .def_prop_ro("labels", [](const Gallery& self) { return to_texts(self.labels()); })
      .def_prop_ro("verifier", [](const Gallery& self) -> Verifier { return self.sets().verifier(); })
      .def_prop_ro("float32",
                   [](const Gallery& self) { return self.sets().precision() == Precision::float32; });
}

}  // namespace

void bind_identity(nb::module_& module) {
  bind_joint_bayesian(module);
  bind_verifier(module);
  bind_warnings(module);
  bind_sets(module);
  bind_gallery(module);
  bind_explanation(module);
}

}  // namespace lingauss
