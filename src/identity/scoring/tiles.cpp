#include "identity/scoring/tiles.h"

#include <utility>

#include "identity/scoring/soft_tails.h"

namespace lingauss {
namespace {

template <class T>
Eigen::Map<MatrixOf<T>> scratch_matrix(Eigen::Vector<T, Eigen::Dynamic>& storage, Index rows, Index columns) {
  if (storage.size() < rows * columns) storage.resize(rows * columns);
  return {storage.data(), rows, columns};
}

}  // namespace

template <class T>
std::vector<TileFiller<T>> TileFiller<T>::for_workers(const Scorer& scorer, int workers) {
  std::vector<TileFiller> fillers;
  fillers.reserve(workers);
  for (int worker = 0; worker < workers; ++worker) fillers.emplace_back(scorer);
  return fillers;
}

template <class T>
Index TileFiller<T>::most_columns(const Scorer& scorer) {
  const Index panel_columns = most_panel_columns(Index{sizeof(T)} * scorer.model.rank());
  return panel_columns > 0 ? panel_columns : kTileRows;
}

template <class T>
bool TileFiller<T>::has_panels(const Scorer& scorer) {
  return most_panel_columns(Index{sizeof(T)} * scorer.model.rank()) > 0;
}

template <class T>
ScoreFactors<T> TileFiller<T>::factors_of(const Run& rows, const Run& columns) {
  EvidenceForm<T>& form = joint(rows, columns);
  return {form, scorer_.line(rows.sets[0], columns.sets[0], form.at_zero())};
}

template <class T>
const typename TileFiller<T>::Left& TileFiller<T>::left(const Run& rows, const Run& columns) {
  const Key key(rows.sets.data(), rows.size(), columns.information);
  if (std::exchange(left_key_, key) == key) return left_;
  const ScoreFactors<T> factors = factors_of(rows, columns);
  left_.factors.resize(rows.size(), scorer_.model.rank());
  left_.terms.resize(rows.size());
  for (Index i = 0; i < rows.size(); ++i)
    left_.terms[i] =
        factors.left(scorer_.first, rows.sets[i], left_.factors.data() + i * left_.factors.cols());
  return left_;
}

template <class T>
const T* TileFiller<T>::right_terms(const Run& rows, const Run& columns) {
  const Key key(columns.sets.data(), columns.size(), rows.information);
  if (std::exchange(right_terms_key_, key) == key) return right_terms_.data();
  const ScoreFactors<T> factors = factors_of(rows, columns);
  auto terms = scratch_matrix(right_terms_, 1, columns.size());
  for (Index j = 0; j < columns.size(); ++j)
    terms(0, j) = factors.right_term(scorer_.second, columns.sets[j]);
  return terms.data();
}

template <class T>
Operand<T> TileFiller<T>::right_factors(const Run& columns) {
  const auto& sums = std::get<MatrixOf<T>>(scorer_.second.sums());
  if (columns.is_contiguous()) return sums.middleRows(columns.sets.front(), columns.size());
  auto gathered = scratch_matrix(right_, columns.size(), sums.cols());
  for (Index j = 0; j < columns.size(); ++j) gathered.row(j) = sums.row(columns.sets[j]);
  return gathered;
}

template <class T>
void TileFiller<T>::multiply_panels(const Run& rows, const Run& columns, View<T> out,
                                    const std::optional<Bounds>& tails) {
  const Key key(columns.sets.data(), columns.size(), rows.information);
  if (std::exchange(product_key_, key) != key)
    product_.pack(right_factors(columns), right_terms(rows, columns));
  const Left& own = left(rows, columns);
  product_.multiply(own.factors, own.terms.data(), out, [&](View<T> part) {
    if (tails) soften_scores<T>(part, *tails);
  });
}

template <class T>
void TileFiller<T>::fill_pairs(const Run& rows, const Run& columns, View<T>& out) {
  const SetSums& first = scorer_.first;
  const SetSums& second = scorer_.second;
  const auto store = [&](Index i, Index j, auto& source) {
    const Index a = rows.sets[i];
    const Index b = columns.sets[j];
    out(i, j) = scorer_.calibrated<T>(a, b, source.ratio(first, a, second, b));
  };
  // Where one side has one information, each set of the other has one form for all its scores.
  if (columns.information) {
    for (Index i = 0; i < out.rows(); ++i) {
      EvidenceForm<T>& form = evidence_.form(first.information(rows.sets[i]), *columns.information);
      for (Index j = 0; j < out.cols(); ++j) store(i, j, form);
    }
  } else if (rows.information) {
    for (Index j = 0; j < out.cols(); ++j) {
      EvidenceForm<T>& form = evidence_.form(*rows.information, second.information(columns.sets[j]));
      for (Index i = 0; i < out.rows(); ++i) store(i, j, form);
    }
  } else {
    for (Index i = 0; i < out.rows(); ++i) {
      for (Index j = 0; j < out.cols(); ++j) store(i, j, evidence_);
    }
  }
}

template <class T>
void TileFiller<T>::fill(const Run& rows, const Run& columns, View<T> out,
                         const std::optional<Bounds>& tails) {
  if (rows.is_empty() || columns.is_empty()) {
    out.setZero();
  } else if (!rows.information || !columns.information) {
    fill_pairs(rows, columns, out);
  } else if (std::min(out.rows(), out.cols()) >= kLeastPanelSide && has_panels(scorer_)) {
    return multiply_panels(rows, columns, out, tails);
  } else {
    const Left& own = left(rows, columns);
    const Eigen::Map<const Eigen::RowVector<T, Eigen::Dynamic>> terms(right_terms(rows, columns), out.cols());
    for (Index i = 0; i < out.rows(); ++i) out.row(i) = terms.array() + own.terms[i];
    gemm(T{1}, own.factors, right_factors(columns).transpose(), T{1}, out);
  }
  if (tails) soften_scores<T>(out, *tails);
}

template <class T>
const T* TileFiller<T>::fill(const Run& rows, const Run& columns, const std::optional<Bounds>& tails) {
  fill(rows, columns, scratch_matrix(tile_, rows.size(), columns.size()), tails);
  return tile_.data();
}

template <class T>
const T* TileFiller<T>::fill_by_panels(const Run& rows, const Run& columns) {
  multiply_panels(rows, columns, scratch_matrix(tile_, rows.size(), columns.size()), std::nullopt);
  return tile_.data();
}

template class TileFiller<float>;
template class TileFiller<double>;

}  // namespace lingauss
