#include "identity/fit/expected_moments.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "base/reduction.h"
#include "identity/fit/gap_posterior.h"
#include "identity/sets/gaps.h"

namespace lingauss {
namespace {

/// Of the identities with gaps, apart from the scatter of their complete rows.
struct ExpectedSums {
  explicit ExpectedSums(Index size) : within(Matrix::Zero(size, size)), between(size) {}

  Matrix within;  // Its lower triangle.
  MeanGrouper between;
  /// Without the normaliser of N(0, W).
  double log_likelihood = 0;
  double samples = 0;

  void merge(const ExpectedSums& other) {
    within += other.within;
    between.merge(other.between);
    log_likelihood += other.log_likelihood;
    samples += other.samples;
  }

  /// An identity's mean, and rows whose outer products sum to that mean's covariance.
  void add_mean(Index count, const Vector& mean, const Eigen::Ref<const Matrix>& spread) {
    Matrix rows = Matrix::Zero(spread.rows() + 1, mean.size() + 1);
    rows.topLeftCorner(spread.rows(), mean.size()) = spread;
    rows.row(spread.rows()) << mean.transpose(), 1;
    between.add(count, 1, rows, kSerial);
    samples += static_cast<double>(count);
  }
};

/// For a model that keeps every direction. Covariances are summed in the columns' coordinates, where gaps are
/// sparse, and identities of one size should come together, since their means share one sum.
class PrecisionSums {
 public:
  explicit PrecisionSums(const PrecisionForm& model)
      : model_(&model),
        sums_(model.psi.size()),
        deviations_(sums_.within),
        of_means_(sums_.within),
        waiting_(0, model.psi.size()) {}

  /// The identity has `count` complete rows with the mean `mean`, and the rows `rows`.
  void add(Index count, const Vector& mean, Matrix rows) {
    const Index samples = count + rows.rows();
    if (samples == 0) return;
    if (samples != size_) close_group();
    size_ = samples;
    const auto n = static_cast<double>(samples);
    const GapPosterior posterior(*model_, count, mean, std::move(rows));
    add_deviations(posterior.deviations());
    posterior.add_uncertainty(sums_.within);
    posterior.add_mean_uncertainty(of_means_);
    sums_.add_mean(samples, posterior.mean(), Matrix(0, mean.size()));
    const double distance = (n * posterior.mean().array().square() / (1 + n * model_->psi.array())).sum();
    sums_.log_likelihood += posterior.log_volume() - (distance + log_growth(model_->psi, n)) / 2;
  }

  void merge(PrecisionSums& other) {
    other.flush();
    sums_.merge(other.sums_);
    deviations_ += other.deviations_;
  }

  ExpectedSums finish(const Execution& execution) {
    flush();
    mirror_lower(deviations_);
    mirror_lower(sums_.within);
    sums_.log_likelihood -= deviations_.cwiseProduct(model_->precision).sum() / 2;
    sums_.within += deviations_;
    sums_.within = multiply(model_->projection.transpose(),
                            multiply(sums_.within, model_->projection, execution), execution);
    return std::move(sums_);
  }

 private:
  void add_deviations(const Matrix& rows) {
    constexpr Index kRowsInProduct = 128;  // Fewer do not repay a sweep over the sum.
    waiting_.conservativeResize(waiting_.rows() + rows.rows(), Eigen::NoChange);
    waiting_.bottomRows(rows.rows()) = rows;
    if (waiting_.rows() >= kRowsInProduct)
      add_gram(std::exchange(waiting_, Matrix(0, rows.cols())), deviations_);
  }

  /// Hands on the covariance of the means of the present size, as rows in the model's coordinates.
  void close_group() {
    std::vector<Index> columns;
    for (Index j = 0; j < of_means_.rows(); ++j) {
      if (of_means_(j, j) > 0) columns.push_back(j);
    }
    if (columns.empty()) return;
    const Matrix lower = cholesky(of_means_(columns, columns));
    Matrix rows = Matrix::Zero(lower.rows(), of_means_.cols() + 1);
    gemm(1.0, lower.transpose(), Matrix(model_->projection(columns, Eigen::all)), 0.0,
         rows.leftCols(of_means_.cols()));
    sums_.between.add(size_, 0, rows, kSerial);
    of_means_(columns, columns).setZero();
  }

  void flush() {
    close_group();
    add_gram(std::exchange(waiting_, Matrix(0, waiting_.cols())), deviations_);
  }

  const PrecisionForm* model_;
  ExpectedSums sums_;
  /// Lower triangles: the scatter of the expected deviations, and the covariance of the means of `size_`
  /// rows.
  Matrix deviations_;
  Matrix of_means_;
  Index size_ = 0;
  Matrix waiting_;
};

/// For a model of fewer directions than columns, in whose coordinates everything is. A row costs no more than
/// the directions allow, however many gaps it has. The `count` complete rows have the mean `mean`.
void add_in_subspace(const Vector& psi, Index count, const Vector& mean,
                     const std::vector<PartialRow>& partials, ExpectedSums& sums) {
  const Index size = psi.size();
  const Index samples = count + std::ssize(partials);
  if (samples == 0) return;
  const auto n = static_cast<double>(samples);
  Vector sum = count * mean;
  Matrix missing(0, size);
  sums.log_likelihood -= count * mean.squaredNorm() / 2;
  for (const PartialRow& row : partials) {
    sum += row.seen;
    missing = join_missing(missing, row.missing);
    sums.log_likelihood += row.log_weight - row.seen.squaredNorm() / 2;
  }
  const IdentityPosterior posterior(psi, n, sum, missing);
  sums.log_likelihood += posterior.evidence();

  Matrix expected(std::ssize(partials) + 1, size);
  const Matrix spread = posterior.spread();
  Vector centre = count * mean;
  for (Index i = 0; i < std::ssize(partials); ++i) {
    const Matrix& hidden = partials[i].missing;
    expected.row(i) = posterior.expected(partials[i]);
    centre += expected.row(i);
    // The row's u has the covariance Q'(I + Q Cov(identity) Q')Q.
    Matrix inner =
        gram(multiply(spread, hidden.transpose())) + Matrix::Identity(hidden.rows(), hidden.rows());
    const Matrix weighted = hidden * posterior.variances().cwiseSqrt().asDiagonal();
    add_gram(weighted.transpose(), inner);
    const Matrix lower = cholesky(std::move(inner));
    add_gram(multiply(lower.transpose(), hidden), sums.within);
  }
  centre /= n;
  expected.topRows(std::ssize(partials)).rowwise() -= centre.transpose();
  expected.bottomRows(1) = std::sqrt(static_cast<double>(count)) * (mean - centre).transpose();
  add_gram(expected, sums.within);
  add_gram(posterior.sum_spread(), sums.within, -1 / n);
  sums.add_mean(samples, centre, Matrix(posterior.sum_spread() / n));
}

}  // namespace

GapEStep::GapEStep(const IdentityStatistics& statistics, const Execution& execution)
    : statistics_(statistics),
      members_(statistics.gaps_by_identity()),
      origin_(average_identity(statistics)) {
  constexpr Index kTile = 1024;
  const Index columns = statistics.columns();
  std::map<Index, std::vector<Index>> by_size;
  for (Index k = 0; k < statistics.identities(); ++k) {
    if (!members_[k].empty()) {
      with_gaps_.push_back(k);
    } else if (statistics.counts()[k] > 0) {
      by_size[statistics.counts()[k]].push_back(k);
    }
  }
  MeanGrouper grouper(columns);
  for (const auto& [samples, slots] : by_size) {
    for (Index first = 0; first < std::ssize(slots); first += kTile) {
      const auto tile = std::span(slots).subspan(first, std::min(kTile, std::ssize(slots) - first));
      Matrix rows = Matrix::Ones(std::ssize(tile), columns + 1);
      rows.leftCols(columns) = statistics.means()(tile, Eigen::all).rowwise() - origin_.transpose();
      grouper.add(samples, rows.rows(), rows, execution);
    }
  }
  complete_ = grouper.finish();
  std::ranges::stable_sort(with_gaps_, std::greater(),
                           [&](Index k) { return statistics.counts()[k] + std::ssize(members_[k]); });
}

ExpectedMoments GapEStep::operator()(const JointBayesian& model, double log_within,
                                     const Execution& execution) const {
  const JointBayesian::Parameters& parameters = model.parameters();
  const Vector& psi = parameters.between_variances;
  const auto rows = statistics_.rows_with_gaps();
  constexpr Index kTile = 16;
  const auto sum_identities = [&]<class Sums>(Sums empty, const auto& add) {
    return sum_tiles(execution, std::ssize(with_gaps_), kTile, std::move(empty),
                     [&](Sums& own, Index first, Index count) {
                       for (const Index k : std::span(with_gaps_).subspan(first, count)) {
                         add(own, statistics_.counts()[k], Vector(statistics_.means().row(k)), members_[k]);
                       }
                     });
  };
  using Members = std::vector<Index>;
  ExpectedSums sums(psi.size());
  if (!with_gaps_.empty() && PrecisionForm::suits(model)) {
    const PrecisionForm precision(model);
    sums = sum_identities(PrecisionSums(precision), [&](PrecisionSums& own, Index count, const Vector& mean,
                                                        const Members& members) {
             own.add(count, mean(precision.columns), precision.observed_rows(rows, members));
           }).finish(execution);
  } else {
    sums = sum_identities(std::move(sums), [&](ExpectedSums& own, Index count, const Vector& mean,
                                               const Members& members) {
      std::vector<PartialRow> partials;
      for (const Index i : members) {
        PartialRow row = project_partial(model, rows.row(i).data());
        if (!row.empty) partials.push_back(std::move(row));
      }
      add_in_subspace(psi, count, multiply_vector(parameters.projection.transpose(), mean - parameters.mean),
                      partials, own);
    });
    mirror_lower(sums.within);
  }

  ExpectedMoments result{
      {statistics_.scatter().project(parameters.projection, execution),
       complete_.transformed(parameters.mean - origin_, parameters.projection, execution)}};
  const double normalizer = log_within + static_cast<double>(psi.size()) * std::log(2 * std::numbers::pi);
  result.log_likelihood = log_likelihood(result.moments, {.psi = psi, .log_within = log_within}) +
                          sums.log_likelihood - sums.samples * normalizer / 2;
  result.moments.within += sums.within;
  result.moments.between.append(sums.between.finish());
  return result;
}

}  // namespace lingauss
