#include "lingauss/speaker_names.h"

#include <cmath>
#include <map>

#include "base/checks.h"
#include "verifier/scoring/sets.h"

namespace lingauss {
namespace {

// A recording's windows share their audio and their room, so that hundreds tell little more than one. Taken
// as one sample, their mean lacks the noise that the model expects, and 9 of 12 pairs of strangers in a
// meeting matched. At this worth 2 did, and 10% of VoxCeleb's speakers were missed in another video. At 2.9,
// 26% were. A miss costs less than a wrong name.
constexpr double kMostWorth = 2;

Sets with_limited_worth(const Sets& sets, const Verifier& verifier) {
  Sets limited(verifier, sets.precision());
  Sets::State& state = limited.state();
  state.is_joined = true;
  state.samples = sets.state().samples;
  state.sets.grow(sets.size());
  for (Index set = 0; set < sets.size(); ++set) state.sets.assign(set, sets.state().sets, set);
  state.sets.reweigh([](double count) { return count > kMostWorth ? kMostWorth / count : 1; });
  state.sets.compute_evidence(verifier.model(), kSerial);
  if (const std::optional<Sets>& trimmed = sets.state().trimmed) {
    state.trimmed = with_limited_worth(*trimmed, verifier);
    state.trimmed_numbers = sets.state().trimmed_numbers;
  }
  return limited;
}

Sets enrolled_for(const Verifier& verifier, const Gallery& gallery) {
  require_same_enrolment(gallery.sets().verifier(), verifier);
  return with_limited_worth(gallery.sets(), verifier);
}

}  // namespace

SpeakerNamer::SpeakerNamer(const Verifier& verifier, const Gallery& gallery)
    : gallery_(gallery), enrolled_(enrolled_for(verifier, gallery)) {}

NamedSpeakers SpeakerNamer::name(Rows rows, std::span<const Index> speakers,
                                 const Execution& execution) const {
  const Verifier& verifier = enrolled_.verifier();
  Sets found(verifier, enrolled_.precision());
  found.add(rows, speakers, {}, execution);
  const Matches best = search(enrolled_, with_limited_worth(found, verifier), 1, execution);
  // At even odds that a speaker is enrolled at all, each of n people has the prior odds 1 / n.
  const double threshold = std::log(static_cast<double>(gallery_.size()));

  NamedSpeakers result;
  // By an enrolled person's number, or -1 less a stranger's.
  std::map<Index, Index> labels;
  Index strangers = 0;
  for (const Index speaker : speakers) {
    if (speaker < 0) fail("speakers count from 0, and one is ", speaker);
    const bool is_known =
        best.indices.cols() > 0 && best.indices(speaker, 0) >= 0 && best.scores(speaker, 0) > threshold;
    const auto [entry, is_new] =
        labels.try_emplace(is_known ? best.indices(speaker, 0) : -1 - speaker, std::ssize(labels));
    result.labels.push_back(entry->second);
    if (!is_new) continue;
    std::string& name = result.names.emplace_back(is_known ? gallery_.labels()[entry->first] : "");
    while (!is_known && (name.empty() || gallery_.contains(name)))
      name = "speaker" + std::to_string(++strangers);
  }
  return result;
}

}  // namespace lingauss
