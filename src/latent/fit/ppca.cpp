#include "lingauss/ppca.h"

#include "base/kept_threads.h"
#include "base/spare_rows.h"
#include "latent/e_step/covariance_pass.h"
#include "latent/fit/closed_form.h"
#include "latent/fit/em.h"
#include "latent/fit/held_out.h"
#include "latent/fit/rank.h"
#include "latent/fit/undetermined.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// Of an eigenvector's relative residual: about what LAPACK leaves.
constexpr double kClosedFormTolerance = 1e-12;
/// A search takes about this many passes even where the spectrum has a wide gap.
constexpr Index kFewestSearchSteps = 6;

/// How many passes of an eigenvector search cost as much as the closed form.
Index affordable_steps(Index rows, Index columns, Index rank) {
  constexpr Index kPassOverhead = 60;  // Reading and centring a cell, in halves of a multiply-add.
  return std::min(rows, columns) / (4 * search_block(rank) + kPassOverhead);
}

LatentEstimate model_of_axes(const LatentTable& table, const Spectrum& axes, Index rank) {
  return ppca_of_axes(axes, table.variances().sum(), table.rows(), rank);
}

/// The run of variants that a transform uses. It is made to count them from the first.
Cells narrowed(Genotypes rows, ColumnTransform& transform) {
  const Index first = transform.columns.front();
  for (Index& column : transform.columns) column -= first;
  rows.codes += first * rows.stride;
  rows.columns = transform.width = transform.columns.back() + 1;
  return rows;
}

/// The spectrum of complete rows, from the smaller of Y'Y and Y Y'.
class ExactSpectrum {
 public:
  explicit ExactSpectrum(LatentTable& table) : table_(&table) {
    const Block* block = table.data().in_memory_in_any_form();
    wide_ = table.rows() < table.size() && !table.is_covariance() &&
            (block != nullptr || !table.has_covariance());
    if (!wide_) return;
    const auto count = static_cast<double>(table.rows());
    const Index width = table.transform().width;
    if (block && block->table.storage() == Cells::Storage::sparse) block = nullptr;
    require_memory(8 * count * (2 * count + (block ? 0 : static_cast<double>(width))),
                   text("the closed form for ", table.rows(), " rows of ", width, " columns"),
                   message("Give the number of components, and use ", mention::option("method", "em")));
    if (!block) {
      collected_ = WideRowsPass(table.rows() * width);
      table.data().run(collected_, table.execution());
    }
    rows_ = block ? block->cells() : collected_.rows(width);
    outer_.resize(rows_.rows(), rows_.rows());
    prefer_huge_pages(outer_.data(), sizeof(double) * outer_.size());
    outer_.setZero();
    Matrix values;
    for (Index first = 0; first < table.size(); first += kBand) {
      const Band band(*this, first, std::min(kBand, table.size() - first));
      values.resize(rows_.rows(), band.columns.size());
      for_each_tile(table.execution(), rows_.rows(), 256,
                    [&](Index row, Index height, int) { band.load(row, values.middleRows(row, height)); });
      add_gram(values.transpose(), outer_, 1 / count, table.execution());
    }
    mirror_lower(outer_);
  }

  [[nodiscard]] Vector values() const { return symmetric_eigenvalues(matrix()); }

  [[nodiscard]] Spectrum axes(Index rank) {
    if (rank == 0) return {Vector(), Matrix(table_->size(), 0)};
    Spectrum axes = leading_eigen(matrix(), rank, kClosedFormTolerance, table_->execution());
    if (!wide_) return axes;
    // If u is an eigenvector of Y Y', then u'Y is one of Y'Y.
    constexpr Index kCachedRows = 64;
    Matrix vectors = Matrix::Zero(rank, table_->size());
    for_each_tile(table_->execution(), table_->size(), kBand, [&](Index first, Index count, int) {
      const Band band(*this, first, count);
      Matrix tile(kCachedRows, count);
      for (Index row = 0; row < rows_.rows(); row += kCachedRows) {
        const Index height = std::min(kCachedRows, rows_.rows() - row);
        band.load(row, tile.topRows(height));
        gemm(1.0, axes.vectors.block(row, 0, height, rank).transpose(), tile.topRows(height), 1.0,
             vectors.middleCols(first, count));
      }
    });
    for (Index k = 0; k < rank; ++k) vectors.row(k).normalize();
    outer_axes_ = std::move(axes);
    return {outer_axes_.values.head(rank), vectors.transpose()};
  }

  /// Gives away Y Y' / n and its axes. A tall table has neither.
  void hand_over(HeldOutCheck& check) && {
    check.set_outer_product(std::move(outer_), std::move(outer_axes_));
  }

 private:
  [[nodiscard]] const Matrix& matrix() const { return wide_ ? outer_ : table_->covariance(); }

  static constexpr Index kBand = 512;

  /// Some neighbouring coordinates of all the rows.
  struct Band {
    Band(const ExactSpectrum& whole, Index first, Index count)
        : columns(whole.table_->transform().band(first, count)),
          cells(whole.rows_.is_dense() ? whole.rows_ : narrowed(whole.rows_.genotypes(), columns)) {}

    void load(Index first_row, View<double> out) const {
      Matrix room;
      columns.load(cells.slice(first_row, out.rows()).expanded(room).dense(), out);
    }

    ColumnTransform columns;
    Cells cells;
  };

  LatentTable* table_;
  bool wide_;
  WideRowsPass collected_;
  Cells rows_;
  Matrix outer_;
  Spectrum outer_axes_;
};

/// Whether some evenly spaced rows show no drop in the eigenvalues after this rank. A search would then take
/// hundreds of passes, and three to find that out.
bool spectrum_looks_flat(const LatentTable& table, const Rows& rows, Index rank) {
  constexpr Index kRowsForAnAxis = 8;
  // Over so few places, noise's eigenvalues fall by 1% to 4%. A search is quick from a ratio of 2, which a
  // tenth of the rows shows as 1.1.
  constexpr double kLeastDrop = 1.05;
  const Index block = search_block(rank);
  Matrix sample(std::min(kRowsForAnAxis * block, rows.rows()), table.size());
  prefer_huge_pages(sample.data(), sizeof(double) * sample.size());
  for (Index k = 0; k < sample.rows(); ++k)
    table.transform().load(rows.slice(k * rows.rows() / sample.rows(), 1), sample.middleRows(k, 1));
  const Vector values = symmetric_eigenvalues(gram(sample.transpose(), table.execution()));
  return values[rank - 1] < kLeastDrop * values[block];
}

EigenSearch search_over_rows(const LatentTable& table, Index rank, std::uint64_t seed) {
  require_memory(128 * static_cast<double>(search_block(rank) * table.size()),
                 text("a search for ", rank, " components"), "Use fewer components");
  Random random(seed);
  return {[&table](const Matrix& rows) { return table.times_covariance(rows); },
          standard_normal(search_block(rank), table.size(), random), rank, table.execution()};
}

/// On complete rows, an EM step moves the loadings into the span of covariance x loadings. Each step here
/// takes the same product, and then the best model within the span of the last few.
LatentEstimate fit_complete_by_em(const LatentTable& table, Index rank, const PpcaOptions& options) {
  EigenSearch search = search_over_rows(table, rank, options.seed);
  std::vector<double> history;
  LatentEstimate estimate;
  do {
    poll(table.execution(), {"EM steps", std::ssize(history), 0});
    search.step();
    estimate = model_of_axes(table, search.spectrum(), rank);
    estimate.termination =
        search.error() <= options.tolerance ? Termination::converged : Termination::out_of_steps;
    history.push_back(estimate.log_likelihood);
  } while (estimate.termination != Termination::converged && std::ssize(history) < options.max_iterations);
  estimate.history = std::move(history);
  return estimate;
}

LatentEstimate fit_complete(LatentTable& table, const PpcaOptions& options, HeldOutCheck& check,
                            LatentFindings& findings) {
  const auto closed_form = [&](ExactSpectrum& spectrum, Index rank) {
    LatentEstimate estimate = model_of_axes(table, spectrum.axes(rank), rank);
    std::move(spectrum).hand_over(check);
    return estimate;
  };
  if (!options.components) {
    ExactSpectrum spectrum(table);
    Vector values = spectrum.values();
    findings = minka_evidence(values, table.rows(), (table.variances().array() > 0).count());
    findings.eigenvalues = std::move(values);
    const Index rank = best_rank(findings);
    if (options.method == PpcaMethod::em) return fit_complete_by_em(table, rank, options);
    return closed_form(spectrum, rank);
  }
  const Index rank = *options.components;
  if (rank == 0) return model_of_axes(table, {Vector(), Matrix(table.size(), 0)}, 0);
  if (options.method == PpcaMethod::em) return fit_complete_by_em(table, rank, options);
  if (options.method == PpcaMethod::automatic && !table.has_covariance()) {
    const Index smaller = std::min(table.rows(), table.size());
    // The closed form would have to hold a wide table, or a matrix of many times the usual memory.
    if (table.data().in_memory() == nullptr || smaller > 2 * kWidestCovariance) {
      return fit_complete_by_em(table, rank, options);
    }
    const Index steps = affordable_steps(table.rows(), table.size(), rank);
    if (steps >= kFewestSearchSteps && !spectrum_looks_flat(table, table.data().in_memory()->rows, rank)) {
      EigenSearch search = search_over_rows(table, rank, options.seed);
      if (search.converge_within(steps, options.tolerance))
        return model_of_axes(table, search.spectrum(), rank);
    }
  }
  ExactSpectrum spectrum(table);
  return closed_form(spectrum, rank);
}

/// `search` may have a fit to start from.
LatentEstimate fit_rank_with_gaps(LatentTable& table, Index rank, StoppingRule stopping,
                                  const RankSearch& search, std::uint64_t seed) {
  constexpr NoiseModel kNoise = NoiseModel::shared;
  return fit_regularizing(
      table, rank, kNoise, stopping, [&](LatentTable& part, Index usable, StoppingRule rule) {
        return fit_by_em(part, start_near(search.best_for(part), part, usable, kNoise, seed), kNoise, rule);
      });
}

LatentEstimate fit_with_gaps(LatentTable& table, const PpcaOptions& options, HeldOutCheck& check,
                             LatentFindings& findings) {
  constexpr NoiseModel kNoise = NoiseModel::shared;
  if (options.method == PpcaMethod::closed_form) {
    Index column = 0;
    table.counts().minCoeff(&column);
    fail("the closed form needs complete rows, and ", table.describe({column}), " has gaps. Use ",
         mention::option("method", "auto"));
  }
  const auto fit = [&](LatentTable& part, Index rank, StoppingRule stopping, const LatentEstimate* nearby) {
    return fit_by_em(part, start_near(nearby, part, rank, kNoise, options.seed), kNoise, stopping);
  };
  RankSearch search;
  if (!options.components) {
    LatentTable varying = table.varying_part();
    const RankGuess guess = guess_rank(varying, options.seed);
    search = search_by_bic(varying, guess, highest_automatic_rank(varying, guess), kNoise, fit);
    findings = search.findings;
  }
  const Index rank =
      options.components ? *options.components : check.checked_rank(search.best.factors.rank());
  LatentEstimate estimate = fit_rank_with_gaps(
      table, rank, {options.tolerance * table.cells(), options.max_iterations}, search, options.seed);
  turn_to_principal_axes(estimate.factors);
  if (!options.components) warn_of_limited_rank(table.varying_part(), "n_components", estimate);
  return estimate;
}

Index widest_useful_scatter(const Dataset& data, const PpcaOptions& options) {
  if (options.components && (options.method == PpcaMethod::em || *options.components == 0)) return 0;
  const Block* block = data.in_memory();
  if (!block) return kWidestCovariance;
  const Rows& rows = block->rows;
  const bool search_first =
      options.components && options.method == PpcaMethod::automatic &&
      affordable_steps(rows.rows(), rows.cols(), *options.components) >= kFewestSearchSteps;
  return search_first ? 0 : std::min(rows.rows(), kWidestCovariance);
}

}  // namespace

LatentFit fit_ppca(const Dataset& data, const PpcaOptions& options, const Execution& execution) {
  const KeptThreads threads;
  require_valid_options(options.components, options.tolerance, options.max_iterations);
  LatentTable table(data, TableOptions::of(options, widest_useful_scatter(data, options)), execution);
  table.require_rank(options.components.value_or(0));
  HeldOutCheck check(table, LowRankGaussian::Kind::ppca,
                     [&](LatentTable& fold, Index rank, StoppingRule rough) {
                       return fit_rank_with_gaps(fold, rank, rough, {}, options.seed);
                     });
  LatentFindings findings;
  LatentEstimate estimate = table.complete() ? fit_complete(table, options, check, findings)
                                             : fit_with_gaps(table, options, check, findings);
  return check.finish(std::move(estimate), std::move(findings));
}

}  // namespace lingauss
