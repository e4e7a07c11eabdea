#include "clustering/linkage_scorer.h"

#include <cmath>

#include "linalg/products.h"
#include "math/distributions.h"

namespace lingauss {
namespace {

/// `whole` without `part`, which was added to it.
Information without(Information whole, const Information& part, Index width) {
  whole.count -= part.count;
  const auto is_there = [&](const auto& entry) {
    const auto found = whole.missing.find(entry.first);
    return found != whole.missing.end() && found->second >= entry.second;
  };
  if (std::ranges::all_of(part.missing, is_there)) {
    for (const auto& [directions, weight] : part.missing) {
      whole.missing[directions] -= weight;
      if (whole.missing[directions] == 0) whole.missing.erase(directions);
    }
    return whole;
  }
  // The part was compacted with others.
  Matrix outer = gram(whole.stacked_missing(width));
  add_gram(part.stacked_missing(width), outer, -1);
  mirror_lower(outer);
  Information rest = Information::of_sample(semidefinite_root(outer));
  rest.count = whole.count;
  return rest;
}

}  // namespace

Information Cluster::weighted_information() const {
  Information information = total.information;
  information *= weight;
  return information;
}

const Cluster& lone_row(const SetSums& rows, Index row, Cluster& scratch) {
  scratch.total.information = rows.information(row);
  std::visit([&](const auto& sums) { scratch.total.sum = sums.row(row).template cast<double>(); },
             rows.sums());
  scratch.terms = scratch.spread = 0;
  scratch.weight = 1;
  scratch.evidence = {rows.evidence(row), rows.at_zero(row)};
  return scratch;
}

SetEvidence LinkageScorer::evidence_of(const Cluster& first, const Cluster* second) {
  if (first.has_gaps() || (second && second->has_gaps())) {
    const double value = solver_.solve(first.weighted_information(),
                                       second ? second->weighted_information() : Information(), sum_);
    return {value, solver_.at_zero()};
  }
  constexpr std::size_t kMostForms = 2048;  // Some megabytes.
  if (forms_.size() > kMostForms) forms_.clear();
  const double count = first.worth() + (second ? second->worth() : 0);
  EvidenceForm<double>& form = forms_.try_emplace(count, solver_, Information{count}).first->second;
  return {form.quadratic(sum_.data()) + form.at_zero(), form.at_zero()};
}

double LinkageScorer::log_odds(const Cluster& first, const Cluster& second) {
  sum_ = first.weight * first.total.sum + second.weight * second.total.sum;
  const SetEvidence both = evidence_of(first, &second);
  const double ratio = both.value - (first.evidence.value + second.evidence.value);
  Calibration line = rule_.line;
  if (rule_.information > 0 && (first.has_gaps() || second.has_gaps())) {
    line = attenuated(
        line, (both.at_zero - (first.evidence.at_zero + second.evidence.at_zero)) / rule_.information);
  }
  return line.slope * (ratio + first.spread + second.spread + prior(first.worth(), second.worth())) +
         line.offset;
}

double LinkageScorer::prior(double first_worth, double second_worth) const {
  if (rule_.is_average) return 0;
  const auto [less, more] = std::minmax(first_worth, second_worth);
  return less == 1 ? std::log(more) : log_gamma(less + more) - log_gamma(less) - log_gamma(more);
}

double LinkageScorer::term_of(const Cluster& cluster) {
  sum_ = 2 * cluster.weight * cluster.total.sum;
  return evidence_of(cluster, &cluster).value / 4 - cluster.evidence.value;
}

void LinkageScorer::add(Cluster& cluster, const Cluster& part) {
  if (rule_.is_average) cluster.terms = terms_of(cluster) + terms_of(part);
  cluster.total += part.total;
}

void LinkageScorer::remove_row(Cluster& cluster, const Cluster& row) {
  if (rule_.is_average) cluster.terms -= term_of(row);
  Information& information = cluster.total.information;
  information = without(std::move(information), row.total.information, psi_.size());
  cluster.total.sum -= row.total.sum;
}

void LinkageScorer::finish(Cluster& cluster) {
  Information& information = cluster.total.information;
  if (information.is_oversized()) information = information.compacted();
  cluster.weight = 1 / (1 + (cluster.size() - 1) * (rule_.is_average ? 1 : rule_.correlation));
  sum_ = cluster.weight * cluster.total.sum;
  cluster.evidence = evidence_of(cluster, nullptr);
  cluster.spread =
      rule_.is_average && cluster.size() > 1 ? cluster.terms / cluster.size() - term_of(cluster) : 0;
}

Vector LinkageScorer::completed_sum(const Cluster& cluster) {
  Vector sum = cluster.weight * cluster.total.sum;
  if (!cluster.has_gaps()) return sum;
  Vector identity(sum.size());
  EvidenceForm<double> form(solver_, cluster.weighted_information());
  form.quadratic_and_mean(sum.data(), identity.data());
  return identity.cwiseQuotient(form.variances());
}

}  // namespace lingauss
