#include "identity/scoring/evidence.h"

#include "base/simd.h"

namespace lingauss {
namespace {

const Information kNoInformation;

template <class T>
Eigen::Map<const Eigen::Vector<T, Eigen::Dynamic>> values_at(const T* data, Index size) {
  return {data, size};
}

}  // namespace

template <class T>
EvidenceForm<T>::EvidenceForm(EvidenceSolver& solver, const Information& information)
    : at_zero_(solver.solve(information, kNoInformation, Vector::Zero(solver.width()))),
      variances_(solver.variances().cast<T>()) {
  if (information.missing.empty()) return;
  spread_ = (solver.whitened_missing() * solver.variances().asDiagonal()).template cast<T>();
  joined_.resize(variances_.size());
  moved_.resize(spread_.rows());
}

template <class T>
double EvidenceForm<T>::quadratic(const T* sum) {
  const double diagonal = weighted_square_of_sum(variances_.data(), sum, sum, variances_.size()) / 8.0;
  if (spread_.rows() == 0) return diagonal;
  dot_rows(spread_, sum, moved_.data());
  return diagonal + moved_.squaredNorm() / 2.0;
}

template <class T>
double EvidenceForm<T>::quadratic(const T* a, const T* b) {
  const Index size = variances_.size();
  if (spread_.rows() == 0) return weighted_square_of_sum(variances_.data(), a, b, size) / 2.0;
  joined_ = values_at(a, size) + values_at(b, size);
  return quadratic(joined_.data());
}

template <class T>
double EvidenceForm<T>::quadratic_and_mean(const T* sum, T* mean, T scale) {
  const double result = quadratic(sum);
  with_simd([=, size = variances_.size(), variances = variances_.data()]<int Bytes>() {
    for (Index j = 0; j < size; ++j) mean[j] = variances[j] * sum[j] * scale;
  });
  if (spread_.rows() > 0) {
    moved_ *= scale;
    add_weighted_rows(spread_, moved_.data(), mean);
  }
  return result;
}

template <class T>
std::vector<Evidence<T>> Evidence<T>::for_workers(const JointBayesian& model, int workers) {
  std::vector<Evidence> evidences;
  evidences.reserve(workers);
  for (int worker = 0; worker < workers; ++worker) evidences.emplace_back(model);
  return evidences;
}

template <class T>
void Evidence<T>::limit_memory() {
  // Each thread has this much, which holds a thousand forms with 32 gaps in 128 columns.
  constexpr Index kMostBytes = Index{32} << 20;
  if (bytes_ <= kMostBytes) return;
  forms_.clear();
  recent_.fill({});
  bytes_ = 0;
}

template <class T>
EvidenceForm<T>& Evidence<T>::find_form(const Information& information, const Information& other) {
  Information joint = information;
  joint += other;
  const auto [entry, is_new] = forms_.try_emplace(joint, solver_, joint);
  if (is_new) bytes_ += entry->second.bytes();
  return entry->second;
}

template <class T>
SetEvidence Evidence<T>::of_set(const SetSums& sets, Index set) {
  if (recurs(sets, set)) {
    EvidenceForm<T>& own = form(sets.information(set), kNoInformation);
    return {own.quadratic(sets.sum<T>(set)) + own.at_zero(), own.at_zero()};
  }
  sum_ = values_at(sets.sum<T>(set), solver_.width()).template cast<double>();
  return {solver_.solve(sets.information(set), kNoInformation, sum_), solver_.at_zero()};
}

template <class T>
void Evidence<T>::complete_ratios(const SetSums& first, const SetSums& second, const Index* pairs,
                                  std::span<double> ratios) {
  // Looking a batch up first tells the kernel which rows come next, and lets these reads overlap each other.
  constexpr Index kBatch = 256;
  std::array<WeightedPair<T>, kBatch> batch;
  std::array<T, kBatch> squares;
  const bool is_one_form = first.distinct_informations() == 1 && second.distinct_informations() == 1;
  const T* const first_sums = first.sum<T>(0);
  const T* const second_sums = second.sum<T>(0);
  const Index width = solver_.width();
  for (Index begin = 0; begin < std::ssize(ratios); begin += kBatch) {
    const Index count = std::min(kBatch, std::ssize(ratios) - begin);
    limit_memory();
    const EvidenceForm<T>* joint = nullptr;
    for (Index t = 0; t < count; ++t) {
      const Index a = pairs[2 * (begin + t)];
      const Index b = pairs[2 * (begin + t) + 1];
      if (t == 0 || !is_one_form) joint = &kept_form(first.information(a), second.information(b));
      batch[t] = {joint->variances().data(), first_sums + a * width, second_sums + b * width};
      ratios[begin + t] = joint->at_zero() - (first.evidence(a) + second.evidence(b));
    }
    weighted_squares_of_sums<T>(std::span(batch).first(count), width, squares.data());
    for (Index t = 0; t < count; ++t) ratios[begin + t] += squares[t] / 2.0;
  }
}

template <class T>
Ratio Evidence<T>::solve_union(const SetSums& first, Index a, const SetSums& second, Index b) {
  sum_ = values_at(first.sum<T>(a), solver_.width()).template cast<double>() +
         values_at(second.sum<T>(b), solver_.width()).template cast<double>();
  const double joint = solver_.solve(first.information(a), second.information(b), sum_);
  return {joint - (first.evidence(a) + second.evidence(b)), solver_.at_zero()};
}

template class EvidenceForm<float>;
template class EvidenceForm<double>;
template class Evidence<float>;
template class Evidence<double>;

}  // namespace lingauss
