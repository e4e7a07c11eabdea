#include "lingauss/gallery.h"

#include <cmath>

#include "base/checks.h"
#include "verifier/scoring/sets.h"

namespace lingauss {

Gallery::Gallery(Verifier verifier) : sets_(std::move(verifier), Precision::float64) {}

Gallery::Gallery(Sets sets, std::vector<std::string> labels)
    : sets_(std::move(sets)), labels_(std::move(labels)) {
  if (sets_.state().is_joined)
    fail("a gallery takes each identity for one session, so it cannot hold joined sets");
  if (std::ssize(labels_) != size())
    fail("there are ", size(), " identities but ", labels_.size(), " labels");
  for (Index i = 0; i < size(); ++i) {
    if (!numbers_.emplace(labels_[i], i).second) fail("the label '", labels_[i], "' names two identities");
  }
}

void Gallery::add(const std::string& label, Rows rows, const Execution& execution, Warnings* warnings) {
  if (rows.rows() == 0) fail("no rows were given for '", label, "'");
  add(std::vector(rows.rows(), label), rows, execution, warnings);
}

void Gallery::add(std::span<const std::string> labels, Rows rows, const Execution& execution,
                  Warnings* warnings) {
  if (std::ssize(labels) != rows.rows())
    fail("there are ", rows.rows(), " rows but ", labels.size(), " labels");
  const Index before = size();
  if (before == 0) sets_ = Sets(sets_.verifier(), rows.precision());
  try {
    std::vector<Index> numbers;
    for (const std::string& label : labels) {
      const auto [entry, is_new] = numbers_.try_emplace(label, std::ssize(labels_));
      if (is_new) labels_.push_back(label);
      numbers.push_back(entry->second);
    }
    sets_.add(rows, numbers, {}, execution, warnings);
  } catch (...) {
    for (; std::ssize(labels_) > before; labels_.pop_back()) numbers_.erase(labels_.back());
    throw;
  }
}

Index Gallery::number_of(const std::string& label) const {
  const auto found = numbers_.find(label);
  if (found == numbers_.end()) fail("the gallery has no identity '", label, "'");
  return found->second;
}

void Gallery::remove(const std::string& label) {
  const Index number = number_of(label);
  sets_.remove(number);
  numbers_[labels_.back()] = number;
  numbers_.erase(label);
  std::swap(labels_[number], labels_.back());
  labels_.pop_back();
}

double Gallery::verify(const std::string& label, Rows rows, const Execution& execution,
                       Warnings* warnings) const {
  const Trial trial{number_of(label), 0};
  if (rows.rows() == 0) fail("no rows were given to verify");
  Sets probe(sets_.verifier(), sets_.precision());
  probe.add(rows, std::vector<Index>(rows.rows(), 0), {}, execution, warnings);
  return score_trials(sets_, probe, {&trial, 1}, execution)[0];
}

Matches Gallery::search(Rows probes, Index k, std::optional<double> threshold, const Execution& execution,
                        Warnings* warnings) const {
  if (threshold && std::isnan(*threshold)) fail("the threshold is ", mention::gap());
  Sets prepared(sets_.verifier(), sets_.precision());
  prepared.add(probes, {}, {}, execution, warnings);
  Matches matches = lingauss::search(sets_, prepared, k, execution);
  if (threshold) matches.indices = (matches.scores.array() < *threshold).select(-1, matches.indices);
  return matches;
}

}  // namespace lingauss
