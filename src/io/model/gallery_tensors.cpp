#include "io/model/gallery_tensors.h"

#include <set>

#include "base/checks.h"
#include "verifier/scoring/sets.h"

// `gallery.lost` holds matrices Q, and `gallery.lost_owners` the number of each row's matrix. In version 1
// that is the number of the one set that has it. Since version 2 sets share matrices, and three lists say
// which set has which, with what weight.

namespace lingauss {
namespace {

struct MissingRows {
  std::vector<Index> owners;
  std::vector<double> values;

  void append(Index owner, const Matrix& rows) {
    owners.insert(owners.end(), rows.rows(), owner);
    values.insert(values.end(), rows.data(), rows.data() + rows.size());
  }
};

struct MissingUses {
  std::vector<Index> sets;
  std::vector<Index> matrices;
  std::vector<double> weights;
};

void put_missing(TensorFile& file, const std::string& name, const SetSums& sets, Index rank) {
  std::map<MissingInformation, Index> numbers;
  MissingUses uses;
  for (Index set = 0; set < sets.size(); ++set) {
    for (const auto& [missing, weight] : sets.information(set).missing) {
      if (missing.rows().rows() == 0) continue;
      const auto entry = numbers.try_emplace(missing, std::ssize(numbers)).first;
      uses.sets.push_back(set);
      uses.matrices.push_back(entry->second);
      uses.weights.push_back(weight);
    }
  }
  MissingRows rows;
  std::vector<const Matrix*> in_order(numbers.size());
  for (const auto& [missing, number] : numbers) in_order[number] = &missing.rows();
  for (Index number = 0; const Matrix* matrix : in_order) rows.append(number++, *matrix);
  file.put(name + ".use_sets", uses.sets);
  file.put(name + ".use_matrices", uses.matrices);
  file.put(name + ".use_weights", uses.weights);
  file.put(name + ".lost_owners", rows.owners);
  file.put_copy(name + ".lost", rows.values.data(), {std::ssize(rows.owners), rank});
}

void require_intact(bool holds) {
  if (!holds) fail("it is damaged: its identities do not fit its model");
}

std::vector<Information> get_informations(const TensorFile& file, const std::string& name,
                                          const std::vector<Index>& counts, const Verifier& verifier) {
  const Index rank = verifier.model().rank();
  constexpr Index kMostCount = Index{1} << 48;  // Sums of two such counts are exact in a double.
  std::vector<Information> informations;
  for (const Index count : counts) {
    require_intact(count >= 0 && count <= kMostCount);
    const auto samples = static_cast<double>(count);
    informations.push_back({samples * session_weight(samples, verifier.chain().session_correlation)});
  }

  std::vector<Index> owners;
  Matrix missing;
  file.get(name + ".lost_owners", owners);
  file.get(name + ".lost", missing);
  require_intact(missing.rows() == std::ssize(owners) && missing.cols() == rank && missing.allFinite() &&
                 std::ranges::is_sorted(owners));
  std::map<Index, MissingInformation> matrices;
  // Version 1 repeats a matrix for each set, and one copy of it is kept.
  std::set<MissingInformation> distinct;
  MissingUses uses;
  for (auto first = owners.begin(); first != owners.end();) {
    const auto end = std::upper_bound(first, owners.end(), *first);
    matrices.emplace(*first,
                     *distinct.emplace(missing.middleRows(first - owners.begin(), end - first)).first);
    uses.sets.push_back(*first);
    first = end;
  }
  if (file.has(name + ".use_sets")) {
    file.get(name + ".use_sets", uses.sets);
    file.get(name + ".use_matrices", uses.matrices);
    file.get(name + ".use_weights", uses.weights);
    require_intact(uses.matrices.size() == uses.sets.size() && uses.weights.size() == uses.sets.size());
  } else {
    uses.matrices = uses.sets;
    uses.weights.assign(uses.sets.size(), 1);
  }
  for (std::size_t use = 0; use < uses.sets.size(); ++use) {
    const Index set = uses.sets[use];
    // No weight is above its set's count, but for rounding.
    require_intact(set >= 0 && set < std::ssize(counts) && matrices.contains(uses.matrices[use]) &&
                   uses.weights[use] > 0 && uses.weights[use] <= 2 * informations[set].count);
    informations[set].missing[matrices.at(uses.matrices[use])] += uses.weights[use];
  }
  return informations;
}

AnyMatrix get_sums(const TensorFile& file, const std::string& name, Precision precision) {
  if (file.text_of(name) != "float32") return file.matrix_of<double>(name + ".sums");
  MatrixOf<float> sums = file.matrix_of<float>(name + ".sums");
  return precision == Precision::float32 ? AnyMatrix(std::move(sums)) : Matrix(sums.cast<double>());
}

void put_named_sets(TensorFile& file, const std::string& name, const Sets& sets) {
  const Sets::State& state = sets.state();
  std::visit(
      [&](const auto& sums) { file.put_view(name + ".sums", sums.data(), {sets.size(), sums.cols()}); },
      state.sets.sums());
  file.put_text(name, sets.precision() == Precision::float32 ? "float32" : "float64");
  file.put(name + ".counts", state.samples);
  file.put_view(name + ".raw_sums", state.raw_sums.data(),
                {std::min(sets.size(), state.raw_sums.rows()), state.raw_sums.cols()});
  put_missing(file, name, state.sets, sets.verifier().model().rank());
}

Sets get_named_sets(const TensorFile& file, const std::string& name, const Verifier& verifier) {
  Sets sets(verifier, file.text_of(name) == "float32" ? Precision::float32 : Precision::float64);
  Sets::State& state = sets.state();
  const Index rank = verifier.model().rank();
  file.get(name + ".counts", state.samples);
  std::vector<Information> informations = get_informations(file, name, state.samples, verifier);
  const Index size = std::ssize(informations);
  AnyMatrix sums = get_sums(file, name, sets.precision());
  std::visit(
      [&](const auto& rows) {
        require_intact(rows.rows() == size && rows.cols() == rank &&
                       !any_not_finite(rows.data(), rows.size()));
      },
      sums);
  file.get(name + ".raw_sums", state.raw_sums);
  require_intact(state.raw_sums.rows() == (verifier.chain().pooling == Pooling::before_stages ? size : 0) &&
                 state.raw_sums.cols() == verifier.columns());
  state.sets = SetSums(std::move(sums), [&](Index set) { return std::move(informations[set]); });
  state.sets.compute_evidence(verifier.model(), {});
  return sets;
}

void put_sets(TensorFile& file, const std::string& name, const std::string& trimmed_name, const Sets& sets) {
  const Sets::State& state = sets.state();
  put_named_sets(file, name, sets);
  if (!state.trimmed) return;
  put_named_sets(file, trimmed_name, *state.trimmed);
  std::vector<Index> owners(state.trimmed->size());
  for (const auto& [set, place] : state.trimmed_numbers) owners[place] = set;
  file.put(trimmed_name + ".owners", owners);
}

Sets get_sets(const TensorFile& file, const std::string& name, const std::string& trimmed_name,
              const Verifier& verifier) {
  Sets sets = get_named_sets(file, name, verifier);
  if (!file.has(trimmed_name)) return sets;
  Sets trimmed = get_named_sets(file, trimmed_name, verifier);
  std::vector<Index> owners;
  file.get(trimmed_name + ".owners", owners);
  require_intact(!owners.empty() && std::ssize(owners) == trimmed.size() &&
                 trimmed.precision() == sets.precision());
  for (Index place = 0; const Index set : owners)
    require_intact(set >= 0 && set < sets.size() &&
                   sets.state().trimmed_numbers.emplace(set, place++).second);
  sets.state().trimmed = std::move(trimmed);
  return sets;
}

}  // namespace

void put_gallery(TensorFile& file, const Gallery& gallery) {
  const std::optional<Gallery::Sessions>& sessions = gallery.sessions();
  put_sets(file, "gallery", "trimmed", sessions ? sessions->sets : gallery.sets());
  file.put("gallery.labels", gallery.labels());
  if (sessions) {
    file.put("sessions.owners", sessions->owners);
    file.put("sessions.names", sessions->names);
  }
  if (const std::optional<Gallery::Cohort>& cohort = gallery.cohort()) {
    put_sets(file, "normalization", "normalization.trimmed", cohort->sets);
    file.put("normalization.nearest", cohort->nearest);
  }
}

Gallery get_gallery(const TensorFile& file, const Verifier& verifier) {
  std::vector<std::string> labels;
  file.get("gallery.labels", labels);
  Gallery::Sessions sessions{.sets = get_sets(file, "gallery", "trimmed", verifier)};
  const bool has_sessions = file.has("sessions.owners");
  if (has_sessions) {
    file.get("sessions.owners", sessions.owners);
    file.get("sessions.names", sessions.names);
  }
  Gallery gallery = has_sessions ? Gallery(std::move(sessions), std::move(labels))
                                 : Gallery(std::move(sessions.sets), std::move(labels));
  if (file.has("normalization")) {
    Gallery::Cohort cohort{.sets = get_sets(file, "normalization", "normalization.trimmed", verifier),
                           .nearest = 0};
    file.get("normalization.nearest", cohort.nearest);
    gallery.normalize_against(std::move(cohort));
  }
  return gallery;
}

}  // namespace lingauss
