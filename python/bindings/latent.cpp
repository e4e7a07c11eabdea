#include <nanobind/stl/tuple.h>

#include "bindings.h"
#include "lingauss/bayesian_pca.h"
#include "lingauss/factor_analysis.h"
#include "lingauss/ppca.h"

namespace lingauss {
namespace {

using Latent = LowRankGaussian;

template <class T>
nb::tuple impute_in(const Latent& model, const Rows& rows, bool with_deviations, const Execution& execution) {
  Imputation<T> filled;
  {
    const nb::gil_scoped_release released;
    filled = model.impute<T>(rows, with_deviations, execution);
  }
  return nb::make_tuple(std::move(filled.values),
                        with_deviations ? nb::cast(std::move(filled.deviations)) : nb::none());
}

void bind_low_rank_gaussian(nb::module_& module) {
  nb::class_<Latent> model(module, "LowRankGaussian");
  nb::enum_<Latent::Kind>(model, "Kind")
      .value("ppca", Latent::Kind::ppca)
      .value("factor_analysis", Latent::Kind::factor_analysis)
      .value("bayesian_pca", Latent::Kind::bayesian_pca);
  model.def_prop_ro("kind", &Latent::kind)
      .def_prop_ro("columns", &Latent::columns)
      .def_prop_ro("rank", &Latent::rank)
      .def_prop_ro("mean", &Latent::mean)
      .def_prop_ro("loadings", &Latent::loadings)
      .def_prop_ro("noise_variance", &Latent::noise_variance)
      .def_prop_ro("ranks", [](const Latent& self) { return self.findings().ranks; })
      .def_prop_ro("rank_evidence", [](const Latent& self) { return self.findings().rank_evidence; })
      .def_prop_ro("heywood_columns", [](const Latent& self) { return self.findings().heywood_columns; })
      .def(
          "components",
          [](const Latent& self) {
            auto [directions, variances, shares] = self.components();
            return std::tuple(std::move(directions), std::move(variances), std::move(shares));
          },
          ReleaseGil(), "(directions, variances, shares)")
      .def("covariance", &Latent::covariance, "execution"_a, ReleaseGil())
      .def("log_density", &Latent::log_density, "rows"_a, "execution"_a, ReleaseGil())
      .def("transform", &Latent::transform, "rows"_a, "execution"_a, ReleaseGil())
      .def(
          "posterior",
          [](const Latent& self, const Rows& rows, const Execution& execution) {
            auto [means, covariances] = self.posterior(rows, execution);
            return std::pair(std::move(means), std::move(covariances));
          },
          "rows"_a, "execution"_a, ReleaseGil())
      .def("reconstruct", &Latent::reconstruct, "latent"_a, "execution"_a, ReleaseGil())
      .def(
          "impute",
          [](const Latent& self, const Rows& rows, bool with_deviations, const Execution& execution) {
            const auto impute = rows.precision() == Precision::float32 ? impute_in<float> : impute_in<double>;
            return impute(self, rows, with_deviations, execution);
          },
          "rows"_a, "with_deviations"_a, "execution"_a,
          "(values, deviations or None), in the rows' precision")
      .def("sample", &Latent::sample, "count"_a, "seed"_a, "first_row"_a, "execution"_a, ReleaseGil())
      .def("sample_missing", &Latent::sample_missing, "rows"_a, "draws"_a, "seed"_a, "first_row"_a,
           "execution"_a, ReleaseGil());
}

template <class Options, LatentFit (*Fit)(const Dataset&, const Options&, const Execution&)>
nb::class_<Options> bind_latent_fit(nb::module_& module, const char* fit_name, const char* options_name) {
  nb::class_<Options> options(module, options_name);
  options.def(nb::init<>())
      .def_rw("tolerance", &Options::tolerance)
      .def_rw("max_iterations", &Options::max_iterations)
      .def_rw("seed", &Options::seed);
  module.def(
      fit_name,
      [](const Dataset& data, const Options& chosen, const Execution& execution) {
        auto [model, summary] = Fit(data, chosen, execution);
        return std::pair(std::move(model), std::move(summary));
      },
      "data"_a, "options"_a, "execution"_a, ReleaseGil());
  return options;
}

}  // namespace

void bind_latent(nb::module_& module) {
  bind_low_rank_gaussian(module);
  nb::enum_<PpcaMethod>(module, "PpcaMethod")
      .value("auto", PpcaMethod::automatic)
      .value("closed_form", PpcaMethod::closed_form)
      .value("em", PpcaMethod::em);
  nb::enum_<FactorRotation>(module, "FactorRotation")
      .value("none", FactorRotation::none)
      .value("varimax", FactorRotation::varimax)
      .value("quartimax", FactorRotation::quartimax);

  bind_latent_fit<PpcaOptions, fit_ppca>(module, "fit_ppca", "PpcaOptions")
      .def_rw("components", &PpcaOptions::components, nb::arg().none())
      .def_rw("method", &PpcaOptions::method)
      .def_rw("standardize", &PpcaOptions::standardize);
  bind_latent_fit<FactorAnalysisOptions, fit_factor_analysis>(module, "fit_factor_analysis",
                                                              "FactorAnalysisOptions")
      .def_rw("components", &FactorAnalysisOptions::components, nb::arg().none())
      .def_rw("rotation", &FactorAnalysisOptions::rotation);
  bind_latent_fit<BayesianPcaOptions, fit_bayesian_pca>(module, "fit_bayesian_pca", "BayesianPcaOptions")
      .def_rw("max_components", &BayesianPcaOptions::max_components, nb::arg().none())
      .def_rw("standardize", &BayesianPcaOptions::standardize);
}

}  // namespace lingauss
