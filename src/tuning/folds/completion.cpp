#include "tuning/folds/completion.h"

#include "identity/fit/fit.h"
#include "identity/fit/gap_posterior.h"
#include "tuning/folds/preprocessing.h"
#include "verifier/chain/log_warp.h"

namespace lingauss {
namespace {

// The draws hardly change after this, and a rare column's steps need not be waited for.
const JointBayesianOptions kRoughEm{.tolerance = 1e-3, .max_iterations = 30};

void fill_with_own_means(View<double> rows, const Vector& otherwise) {
  const auto gaps = rows.array().isNaN().eval();
  const Eigen::RowVectorXd counts = (!gaps).cast<double>().colwise().sum();
  const Eigen::RowVectorXd sums = gaps.select(0.0, rows).colwise().sum();
  const Eigen::RowVectorXd means =
      (counts.array() > 0).select(sums.cwiseQuotient(counts), otherwise.transpose());
  rows = gaps.select(means.replicate(rows.rows(), 1), rows);
}

Matrix with_drawn_gaps(const Matrix& given, const std::vector<Index>& labels, const Vector& means,
                       std::uint64_t seed, const Execution& execution) {
  IdentityStatistics statistics;
  const Dataset data(given, labels);
  data.run(statistics, execution);
  std::optional<PrecisionForm> model;
  if (has_repeats_for_every_column(statistics)) {
    model.emplace(fit_statistics(statistics, data, kRoughEm, execution).model);
  }
  Matrix completed = given;
  // The final fit leaves out the columns that this model does.
  if (model) completed.rowwise() = means.transpose();
  const std::vector<RowRange> identities = identity_ranges(labels);
  parallel_for(execution, std::ssize(identities), [&](Index k, int) {
    const auto [first, count] = identities[k];
    if (!model) return fill_with_own_means(completed.middleRows(first, count), means);
    Matrix rows = given(Eigen::seqN(first, count), model->columns);
    if (rows.hasNaN()) {
      Random random(seed + k);
      rows = GapPosterior(*model, 0, Vector::Zero(rows.cols()), rows).draw(random);
    }
    completed(Eigen::seqN(first, count), model->columns) = rows;
  });
  return completed;
}

}  // namespace

bool has_repeats_for_every_column(const IdentityStatistics& statistics) {
  return statistics.complete_rows() + statistics.rows_with_gaps().rows() - statistics.identities() >
         statistics.columns();
}

Matrix completed_rows(const TuningSample& sample, std::uint64_t seed, const Execution& execution) {
  // A Gaussian's draws would be negative in a skewed column, so those are drawn in logarithms.
  const LogWarp& logs = sample.filter.logs;
  const Vector means =
      std::get<ColumnScaling>(column_stages(sample, logs, Standardization::none, execution).back()).centre;
  if (is_idle(logs)) return with_drawn_gaps(sample.rows, sample.labels, means, seed, execution);
  Matrix rows = sample.rows;
  apply_log_warp(logs, rows);
  rows = with_drawn_gaps(rows, sample.labels, means, seed, execution);
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index j = 0; j < rows.cols(); ++j) rows(i, j) = undo_log_warp(logs, j, rows(i, j));
  }
  return rows;
}

}  // namespace lingauss
