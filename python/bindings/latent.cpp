#include <nanobind/stl/tuple.h>

#include "cells_caster.h"
#include "lingauss/fill_check.h"
#include "lingauss/low_rank_gaussian.h"

namespace lingauss {
namespace {

using Latent = LowRankGaussian;

template <class T>
nb::tuple impute_in(const Latent& model, const Cells& rows, bool with_deviations,
                    const Execution& execution) {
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
      .def_prop_ro("independent_loadings", &Latent::independent_loadings)
      .def_prop_ro(
          "factor_correlations",
          [](const Latent& self) -> Matrix {
            const Matrix& stored = self.parameters().factor_correlations;
            return stored.size() > 0 ? stored : Matrix::Identity(self.rank(), self.rank());
          },
          nb::rv_policy::move)
      .def_prop_ro(
          "detection_limits",
          [](const Latent& self) {
            const Vector& limits = self.parameters().detection_limits;
            const bool is_hard = self.parameters().detection_edges.widths.size() == 0;
            return limits.size() > 0 && is_hard ? std::optional(limits) : std::nullopt;
          },
          nb::rv_policy::move)
      .def_prop_ro("detection_curve",
                   [](const Latent& self) {
                     const std::optional<DetectionCurve> curve = self.detection_curve();
                     return curve ? std::optional(std::pair(curve->centre, curve->width)) : std::nullopt;
                   })
      .def_prop_ro("noise_variance", &Latent::noise_variance)
      .def_prop_ro("ranks", [](const Latent& self) { return self.findings().ranks; })
      .def_prop_ro("rank_evidence", [](const Latent& self) { return self.findings().rank_evidence; })
      .def_prop_ro("heywood_columns", [](const Latent& self) { return self.findings().heywood_columns; })
      .def_prop_ro("eigenvalues",
                   [](const Latent& self) -> const Vector& { return self.findings().eigenvalues; })
      .def_prop_ro("eigenvalue_rows", [](const Latent& self) { return self.findings().eigenvalue_rows; })
      .def_prop_ro(
          "fit_statistics",
          [](const Latent& self) {
            const auto& found = self.findings().fit_statistics;
            return found ? std::optional(std::tuple(found->chi_square, found->df, found->p_value,
                                                    found->rmsea, found->tli, found->kmo))
                         : std::nullopt;
          },
          "(chi_square, df, p_value, rmsea, tli, kmo)")
      .def_prop_ro("deviation_scale", [](const Latent& self) { return self.parameters().deviation_scale; })
      .def_prop_ro("is_standardized", &Latent::is_standardized)
      .def(
          "standardized",
          [](const Latent& self) {
            auto [loadings, communalities, shares] = self.standardized();
            return std::tuple(std::move(loadings), std::move(communalities), std::move(shares));
          },
          ReleaseGil(), "(loadings, communalities, variance_shares)")
      .def("score_limit", &Latent::score_limit, "level"_a, ReleaseGil())
      .def("projection_shrinkage", &Latent::projection_shrinkage, ReleaseGil())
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
          [](const Latent& self, const Cells& rows, const Execution& execution) {
            auto [means, covariances] = self.posterior(rows, execution);
            return std::pair(std::move(means), std::move(covariances));
          },
          "rows"_a, "execution"_a, ReleaseGil())
      .def("reconstruct", &Latent::reconstruct, "latent"_a, "execution"_a, ReleaseGil())
      .def(
          "impute",
          [](const Latent& self, const Cells& rows, bool with_deviations, const Execution& execution) {
            const auto impute =
                rows.dense().precision() == Precision::float32 ? impute_in<float> : impute_in<double>;
            return impute(self, rows, with_deviations, execution);
          },
          "rows"_a, "with_deviations"_a, "execution"_a,
          "(values, deviations or None), in the rows' precision")
      .def(
          "impute_cells",
          [](const Latent& self, const Cells& rows, std::span<const Index> row_numbers,
             std::span<const Index> column_numbers, bool with_deviations, const Execution& execution) {
            auto [values, deviations] =
                self.impute_cells(rows, row_numbers, column_numbers, with_deviations, execution);
            return std::pair(std::move(values),
                             with_deviations ? std::optional(std::move(deviations)) : std::nullopt);
          },
          "rows"_a, "row_numbers"_a, "column_numbers"_a, "with_deviations"_a, "execution"_a, ReleaseGil())
      .def("interval", &Latent::interval, "rows"_a, "level"_a, "execution"_a, ReleaseGil())
      .def(
          "diagnose",
          [](const Latent& self, const Cells& rows, const Execution& execution) {
            auto [t2, spe, p_value, cell_scores] = self.diagnose(rows, execution);
            return std::tuple(std::move(t2), std::move(spe), std::move(p_value), std::move(cell_scores));
          },
          "rows"_a, "execution"_a, ReleaseGil(), "(t2, spe, p_value, cell_scores)")
      .def("sample", &Latent::sample, "count"_a, "seed"_a, "first_row"_a, "execution"_a, ReleaseGil())
      .def("sample_missing", &Latent::sample_missing, "rows"_a, "draws"_a, "seed"_a, "first_row"_a,
           "execution"_a, ReleaseGil());
}

}  // namespace

void bind_latent(nb::module_& module) {
  bind_low_rank_gaussian(module);
  nb::class_<FillCheck>(module, "FillCheck")
      .def(nb::init<const Latent&>(), "model"_a)
      .def("add", &FillCheck::add, "rows"_a, "filled"_a, ReleaseGil())
      .def("warnings", &FillCheck::warnings, "names"_a);
}

}  // namespace lingauss
