#include "identity/sets/gap_patterns.h"

#include <cmath>
#include <numbers>
#include <optional>

#include "base/checks.h"
#include "base/simd.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {

GapPattern::GapPattern(const JointBayesian& model, const double* row) {
  const auto& [mean, projection, basis, psi, deviations] = model.parameters();
  std::vector<Index> gaps;
  for (Index j = 0; j < model.columns(); ++j) {
    if (std::isnan(row[j]) && model.uses_column(j)) gaps.push_back(j);
  }
  const Index count = std::ssize(gaps);
  if (count == model.used_columns()) {
    missing_ = Matrix::Identity(psi.size(), psi.size());
    is_empty_ = true;
    return;
  }

  // The gaps' values t, in units of the residual deviations, move u by `moves`' t.
  Matrix moves(count, psi.size());
  for (Index g = 0; g < count; ++g) {
    moves.row(g) = projection.row(gaps[g]) * deviations[gaps[g]];
    log_weight_ += std::log(deviations[gaps[g]] * std::sqrt(2 * std::numbers::pi));
  }
  if (model.directions() == model.used_columns()) {
    const auto [hidden, upper] = thin_qr(moves.transpose());
    missing_ = hidden.transpose();
    log_weight_ -= log_determinant(upper.cwiseAbs()) / 2;
    return;
  }

  // Where directions were left out, t also moves the residual, which has unit variance in these units. So
  // t has the precision moves moves' + (I - returns moves'), and the observed cells say something of it.
  Matrix returns(count, psi.size());
  for (Index g = 0; g < count; ++g) returns.row(g) = basis.row(gaps[g]) / deviations[gaps[g]];
  if (count > psi.size()) {
    auto [relevant, upper] = thin_qr(moves);
    moves = std::move(upper);
    returns = multiply(relevant.transpose(), returns);
  }
  readout_ = moves - returns;
  const Matrix lower =
      cholesky(Matrix::Identity(moves.rows(), moves.rows()) + multiply(readout_, moves.transpose()));
  solve_lower(lower, readout_);
  solve_lower(lower, moves);
  missing_ = std::move(moves);
  log_weight_ -= log_determinant(lower) / 2;
}

Matrix GapPattern::remove_hidden(View<double> u) const {
  Matrix moved = multiply(u, (readout_.size() > 0 ? readout_ : missing_).transpose());
  gemm(-1.0, moved, missing_, 1.0, u);
  return moved;
}

Matrix centred_without_gaps(const JointBayesian& model, Matrix rows) {
  Vector mean = model.parameters().mean;
  for (Index j = 0; j < mean.size(); ++j) {
    if (!model.uses_column(j)) mean[j] = std::numeric_limits<double>::quiet_NaN();
  }
  with_simd([&, columns = rows.cols(), centre = mean.data()]<int Bytes>() {
    for (Index i = 0; i < rows.rows(); ++i) {
      double* row = &rows(i, 0);
      for (Index j = 0; j < columns; ++j) {
        const double centred = row[j] - centre[j];
        row[j] = std::isnan(centred) ? 0 : centred;
      }
    }
  });
  return rows;
}

Matrix gather_rows(Rows rows, std::span<const Index> numbers) {
  Matrix gathered(numbers.size(), rows.cols());
  for (Index i = 0; i < gathered.rows(); ++i) rows.copy_row(numbers[i], &gathered(i, 0));
  return gathered;
}

std::vector<bool> RowsByPattern::add(const Matrix& tile, Index first_row) {
  if (!any_not_finite(tile.data(), tile.size())) return {};
  std::vector<bool> has_gaps(tile.rows());
  std::map<std::string, std::vector<Index>> found;
  std::string pattern(tile.cols(), 0);
  for (Index i = 0; i < tile.rows(); ++i) {
    with_simd([row = &tile(i, 0), columns = tile.cols(), marks = pattern.data()]<int Bytes>() {
      for (Index j = 0; j < columns; ++j) marks[j] = std::isnan(row[j]) ? 1 : 0;
    });
    has_gaps[i] = pattern.find('\1') != std::string::npos;
    if (has_gaps[i]) found[pattern].push_back(first_row + i);
  }
  const std::scoped_lock lock(mutex_);
  for (const auto& [marks, rows] : found) {
    std::vector<Index>& all = rows_[marks];
    all.insert(all.end(), rows.begin(), rows.end());
  }
  return has_gaps;
}

void RowsByPattern::project(const JointBayesian& model,
                            const std::function<Matrix(std::span<const Index>)>& load,
                            const std::function<void(const Batch&)>& visit, const Execution& execution) {
  // A product of this many rows runs at BLAS's full speed.
  constexpr Index kTile = 256;
  std::vector<Index> order;
  std::vector<Index> numbers;
  for (Index number = 0; auto& [marks, rows] : rows_) {
    std::ranges::sort(rows);
    order.insert(order.end(), rows.begin(), rows.end());
    numbers.resize(order.size(), number++);
  }
  const Index total = std::ssize(order);

  struct Latest {
    Index number = -1;
    std::optional<GapPattern> pattern;
  };
  std::vector<Latest> latest(worker_count(execution, tile_count(total, kTile)));
  for_each_tile(execution, total, kTile, [&](Index first, Index count, int worker) {
    const std::span<const Index> rows = std::span(order).subspan(first, count);
    const Matrix loaded = load(rows);
    Matrix u = multiply(centred_without_gaps(model, loaded), model.parameters().projection);
    auto& [number, pattern] = latest[worker];
    for (Index begin = 0, end = 0; begin < count; begin = end) {
      if (number != numbers[first + begin]) pattern.emplace(model, &loaded(begin, 0));
      number = numbers[first + begin];
      while (end < count && numbers[first + end] == number) ++end;
      pattern->remove_hidden(u.middleRows(begin, end - begin));
      const bool is_first = first + begin == 0 || numbers[first + begin - 1] != number;
      visit({*pattern, number, is_first, rows.subspan(begin, end - begin), u.middleRows(begin, end - begin)});
      if (worker == 0) poll(execution, {"Rows with gaps", first + end, total});
    }
  });
}

}  // namespace lingauss
