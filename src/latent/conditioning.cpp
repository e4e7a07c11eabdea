#include "latent/conditioning.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compute/checks.h"
#include "compute/products.h"
#include "compute/simd.h"

namespace lingauss {
namespace {

constexpr Index kMostTileRows = 64;

std::uint64_t low_bits(Index count) { return ~std::uint64_t{0} >> (kMostTileRows - count); }

/// Sums of records go by panels of this many values, so that the part in use stays in the first-level cache.
constexpr Index kPanel = 32;
/// About what the second-level cache holds.
constexpr Index kCachedValues = 100'000;

/// Calls `run<Count>(first)` on stretches of `Count` vectors that cover `width` values. None crosses a panel.
template <int Bytes, class Run>
void for_each_stretch(Index width, const Run& run) {
  constexpr Index kLanes = Bytes / 8;
  Index first = 0;
  for (; first + 4 * kLanes <= width; first += 4 * kLanes) run.template operator()<4>(first);
  for (; first + 2 * kLanes <= width; first += 2 * kLanes) run.template operator()<2>(first);
  for (; first < width; first += kLanes) run.template operator()<1>(first);
}

/// A sum over a stretch of records, held in registers. Records start on cache lines.
template <int Bytes, int Count>
struct StretchSum {
  using V = Lanes<double, Bytes>;
  V sums[Count] = {};

  void add(const double* one, const double* other) {
#pragma GCC unroll 4
    for (int k = 0; k < Count; ++k)
      sums[k] += reinterpret_cast<const V*>(one)[k] + reinterpret_cast<const V*>(other)[k];
  }

  /// Asks for a stretch that is about to be used. At high ranks, records lie beyond the second-level cache.
  static void prefetch(const double* stretch) {
    for (int k = 0; k < Count * Bytes / 8; k += kLineValues) __builtin_prefetch(stretch + k, 0, 2);
  }

  /// to = base + sign * sums
  void write(const double* base, double sign, double* to) const {
#pragma GCC unroll 4
    for (int k = 0; k < Count; ++k) {
      reinterpret_cast<V*>(to)[k] = reinterpret_cast<const V*>(base)[k] + sign * sums[k];
    }
  }
};

/// What a sum of an odd number of records is evened out with.
alignas(64) constexpr double kNoRecord[kPanel] = {};

/// E[(y - m - w'z)^2] has the term 2 z' cov(w, m), which enters b with a minus sign.
void add_uncertainty(const double* uncertainty, Index rank, double weight, double* record) {
  for (Index k = 0; k < triangle(rank); ++k) record[k] += weight * uncertainty[k];
  for (Index k = triangle(rank); k < triangle(rank) + rank; ++k) record[k] -= weight * uncertainty[k];
}

}  // namespace

Conditioner::Conditioner(ColumnFrame whitening, Matrix whitened_loadings, const Matrix& uncertainty,
                         Index gappy_rows)
    : frame(std::move(whitening)), loadings(std::move(whitened_loadings)) {
  const Index size = frame.size();
  const Index width = record_width(rank());
  require_memory(tile_bytes(), text("a model of rank ", rank()), "Use fewer components");
  extremes = Matrix::Zero(2, width);
  pack_triangle(gram(loadings), &extremes(1, 0));
  for (Index k = 0; k < rank(); ++k) extremes.col(triangle(k) + k).array() += 1;
  for (Index j = 0; j < uncertainty.rows(); ++j) {
    add_uncertainty(&uncertainty(j, 0), rank(), uncertainty.rows() == 1 ? static_cast<double>(size) : 1,
                    &extremes(1, 0));
  }
  complete_record = extremes.bottomRows(1);
  double explained = 0;
  RecordSolver(rank()).solve(complete_record, RecordSolver::Want::inverse, &complete_log_determinant,
                             &explained);
  complete_covariance = unpack_triangle(complete_record.data(), rank());

  constexpr Index kMostTerms = Index{1} << 22;
  const bool repays = gappy_rows >= 4 && size * width <= kMostTerms;
  if (gappy_rows == 0 || (!repays && uncertainty.size() == 0)) return;
  const Index used = triangle(rank()) + (uncertainty.size() > 0 ? rank() : 0);
  summed_width = whole_lines(used);
  const Index panel = std::min(summed_width, kPanel);
  terms.resize(tile_count(summed_width, kPanel) * (size + 1), panel);
  Vector term = Vector::Zero(width + kPanel);
  for (Index j = 0; j <= size; ++j) {
    term.setZero();
    for (Index k = 0; j < size && k < rank(); ++k) {
      term.segment(triangle(k), k + 1) = loadings(j, k) * loadings.row(j).head(k + 1);
    }
    if (j < size && uncertainty.size() > 0)
      add_uncertainty(&uncertainty(j % uncertainty.rows(), 0), rank(), 1, term.data());
    for (Index first = 0; first < summed_width; first += kPanel) {
      terms.row(first / kPanel * (size + 1) + j) = term.segment(first, panel);
    }
  }
}

Index Conditioner::tile_rows() const {
  constexpr Index kMostValues = Index{1} << 21;
  return std::clamp<Index>(kMostValues / (frame.size() + record_width(rank())) / 8 * 8, 8, kMostTileRows);
}

double Conditioner::tile_bytes() const {
  return static_cast<double>(12 * tile_rows() * frame.size() + 8 * (tile_rows() + 20) * record_width(rank()));
}

double Conditioner::row_work() const {
  const auto q = static_cast<double>(rank());
  return static_cast<double>(frame.size()) * (20 + 2 * q + q * q / 4) + q * q * q + 500;
}

ConditionedTile::ConditionedTile(const Conditioner& conditioner)
    : conditioner_(&conditioner),
      solver_(conditioner.rank()),
      values_(conditioner.tile_rows(), conditioner.frame.size()),
      products_(values_.rows(), conditioner.rank()),
      means_(Matrix::Ones(values_.rows(), conditioner.rank() + 1)),
      records_(values_.rows(), record_width(conditioner.rank())),
      log_determinants_(values_.rows()),
      explained_(values_.rows()),
      gaps_(values_.cols()),
      lists_(values_.rows(), values_.cols() + 1),
      list_sizes_(values_.rows()) {}

void ConditionedTile::load(const Rows& rows, Index first_row) {
  constexpr double kFarthest = 1e100;  // Squares of whitened values, and their sums, stay finite.
  const ColumnFrame& frame = conditioner_->frame;
  const Index size = frame.size();
  rows_ = rows.rows();
  complete_ = true;
  by_observed_ = 0;
  std::ranges::fill(gaps_, 0);
  for (Index i = 0; i < rows_; ++i) {
    Index missing = 0;
    Index far = 0;
    with_simd([&]<int Bytes>() {
      const double* centre = frame.centre.data();
      const double* weight = frame.weight.data();
      double* out = &values_(i, 0);
      std::uint64_t* gaps = gaps_.data();
      frame.visit_row(rows, i, out, [=, &missing, &far](const auto* row) {
        Index gap_count = 0;
        Index far_count = 0;
        for (Index j = 0; j < size; ++j) {
          const double value = (row[j] - centre[j]) * weight[j];
          const bool gap = std::isnan(value);
          far_count += std::abs(value) > kFarthest ? 1 : 0;
          gap_count += gap ? 1 : 0;
          gaps[j] |= static_cast<std::uint64_t>(gap) << i;
          out[j] = gap ? 0.0 : value;
        }
        missing = gap_count;
        far = far_count;
      });
    });
    if (far > 0 || size < frame.width) count_gaps(rows, i, first_row);
    if (far > 0)
      fail_at_row(first_row + i, "holds a value more than 1e100 standard deviations from the mean");
    if (missing > 0) complete_ = false;
    if (2 * missing > size) by_observed_ |= std::uint64_t{1} << i;
  }
}

void ConditionedTile::list_columns(std::uint64_t rows) {
  int* ends[kMostTileRows];
  for (Index i = 0; i < rows_; ++i) ends[i] = &lists_(i, 0);
  const auto size = static_cast<int>(gaps_.size());
  for (int j = 0; j < size; ++j) {
    for (std::uint64_t bits = (gaps_[j] ^ by_observed_) & rows; bits != 0; bits &= bits - 1) {
      *ends[std::countr_zero(bits)]++ = j;
    }
  }
  for (Index i = 0; i < rows_; ++i) {
    list_sizes_[i] = ends[i] - &lists_(i, 0);
    *ends[i] = size;
  }
}

void ConditionedTile::sum_terms(Index first_row, Index count) {
  const Conditioner& shared = *conditioner_;
  if (shared.terms.size() == 0) {
    for (Index i = first_row; i < first_row + count; ++i) sum_outer_products(i);
    return;
  }
  with_simd([&]<int Bytes>() {
    const Index panel = shared.terms.cols();
    const bool large = shared.terms.size() > kCachedValues;
    for_each_stretch<Bytes>(shared.summed_width, [&]<int Count>(Index first) {
      const double* terms = &shared.terms(first / kPanel * lists_.cols(), first % kPanel);
      for (Index i = first_row; i < first_row + count; ++i) {
        StretchSum<Bytes, Count> sum;
        if (large && first + 2 * kPanel <= shared.summed_width) {
          sum.prefetch(&records_(i, first + kPanel));
          for (Index j = i; j < lists_.cols(); j += rows_) sum.prefetch(terms + (lists_.cols() + j) * panel);
        }
        const int* list = &lists_(i, 0);
        for (const int* end = list + list_sizes_[i]; list < end; list += 2) {
          sum.add(terms + list[0] * panel, terms + list[1] * panel);
        }
        const bool observed = (by_observed_ >> i & 1U) != 0;
        sum.write(&shared.extremes(observed ? 0 : 1, first), observed ? 1 : -1, &records_(i, first));
      }
    });
  });
  records_.block(first_row, shared.summed_width, count, records_.cols() - shared.summed_width).setZero();
}

void ConditionedTile::sum_outer_products(Index row) {
  const Conditioner& shared = *conditioner_;
  const bool observed = (by_observed_ >> row & 1U) != 0;
  Matrix listed(list_sizes_[row], shared.rank());
  for (Index k = 0; k < listed.rows(); ++k) listed.row(k) = shared.loadings.row(lists_(row, k));
  records_.row(row) = shared.extremes.row(observed ? 0 : 1);
  Matrix sum = unpack_triangle(&records_(row, 0), shared.rank());
  add_gram(listed, sum, observed ? 1 : -1);
  pack_triangle(sum, &records_(row, 0));
}

void ConditionedTile::build_records() {
  constexpr double kMostCancelling = 1e3;
  const Index rank = conditioner_->rank();
  const double* whole = &conditioner_->extremes(1, 0);
  list_columns(low_bits(rows_));
  sum_terms(0, rows_);
  // Where the gaps held nearly all that is known of a component, taking them away has cost digits.
  std::uint64_t again = 0;
  for (Index k = 0; k < rank; ++k) {
    const Index place = triangle(k) + k;
    for (Index i = 0; i < rows_; ++i) {
      if (kMostCancelling * records_(i, place) < whole[place]) again |= std::uint64_t{1} << i;
    }
  }
  again &= ~by_observed_;
  if (again != 0) {
    by_observed_ |= again;
    list_columns(again);
    for (; again != 0; again &= again - 1) sum_terms(std::countr_zero(again), 1);
  }
  records_.block(0, triangle(rank), rows_, rank) += products_.topRows(rows_);
}

void ConditionedTile::condition(const Rows& rows, Index first_row, RecordSolver::Want want) {
  const Conditioner& shared = *conditioner_;
  const Index rank = shared.rank();
  load(rows, first_row);
  auto products = products_.topRows(rows_);
  auto means = means_.topLeftCorner(rows_, rank);
  gemm(1.0, values(), shared.loadings, 0.0, products);
  if (complete_) {
    products.rowwise() += shared.extremes.row(1).segment(triangle(rank), rank);
    gemm(1.0, products, shared.complete_covariance, 0.0, means);
    log_determinants_.setConstant(shared.complete_log_determinant);
    for (Index i = 0; i < rows_; ++i) explained_[i] = products.row(i).dot(means.row(i));
    return;
  }
  build_records();
  solver_.solve(records_.topRows(rows_), want, log_determinants_.data(), explained_.data());
  means = records_.block(0, triangle(rank), rows_, rank);
}

double ConditionedTile::add_squares(Vector& by_column) const {
  Vector own = Vector::Zero(values_.cols());
  with_simd([&]<int Bytes>() {
    const Index size = values_.cols();
    double* squares = own.data();
    for (Index i = 0; i < rows_; ++i) {
      const double* row = &values_(i, 0);
      for (Index j = 0; j < size; ++j) squares[j] += row[j] * row[j];
    }
  });
  by_column += own;
  return own.sum();
}

void ConditionedTile::add_moments(Vector& total, Matrix& by_column) {
  with_simd([&]<int Bytes>() {
    const Index width = records_.cols();
    const Index rows = rows_;
    const bool large = by_column.size() > kCachedValues;
    for_each_stretch<Bytes>(width, [&]<int Count>(Index first) {
      const double* records = records_.data() + first;
      const double* none = kNoRecord;
      // A column with few gaps starts from minus the sum of all rows, and its sign is turned at the end.
      StretchSum<Bytes, Count> negated;
      for (Index i = 0; i < rows; ++i) negated.add(records + i * width, none);
      negated.write(&total[first], 1, &total[first]);
      for (auto& sum : negated.sums) sum = -sum;
      for (Index j = 0; j < by_column.rows(); ++j) {
        const bool observed = 2 * std::popcount(gaps_[j]) > rows;
        StretchSum<Bytes, Count> sum = negated;
        if (large) sum.prefetch(&by_column(std::min(j + 4, by_column.rows() - 1), first));
        if (large && j < rows && first + 2 * kPanel <= width) sum.prefetch(records + j * width + kPanel);
        if (observed) sum = {};
        for (std::uint64_t bits = observed ? gaps_[j] ^ low_bits(rows) : gaps_[j]; bits != 0;
             bits &= bits - 1) {
          const double* one = records + std::countr_zero(bits) * width;
          bits &= bits - 1;
          sum.add(one, bits != 0 ? records + std::countr_zero(bits) * width : none);
        }
        sum.write(&by_column(j, first), observed ? 1 : -1, &by_column(j, first));
      }
    });
  });
}

Vector ConditionedTile::distances() {
  const auto latent = means_.topLeftCorner(rows_, conditioner_->rank());
  auto residuals = values_.topRows(rows_);
  gemm(-1.0, latent, conditioner_->loadings.transpose(), 1.0, residuals);
  for (Index j = 0; j < values_.cols(); ++j) {
    for (std::uint64_t bits = gaps_[j]; bits != 0; bits &= bits - 1) values_(std::countr_zero(bits), j) = 0;
  }
  Vector result(rows_);
  for (Index i = 0; i < rows_; ++i) result[i] = residuals.row(i).squaredNorm() + latent.row(i).squaredNorm();
  return result;
}

}  // namespace lingauss
