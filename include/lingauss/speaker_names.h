#pragma once

#include <span>
#include <string>
#include <vector>

#include "lingauss/gallery.h"

namespace lingauss {

struct NamedSpeakers {
  /// For each row, a position in `names`. They count from 0 in order of first appearance.
  std::vector<Index> labels;
  std::vector<std::string> names;
};

/// Gives the speakers of a recording the labels of those in a gallery, and calls the others speaker1,
/// speaker2 and so on. Threads may share one.
class SpeakerNamer {
 public:
  /// The gallery must outlive this, and stay as it is. Its cohort plays no part.
  SpeakerNamer(const Verifier& verifier, const Gallery& gallery);

  /// `speakers` is what `diarize` gave for these rows. Two of them may be one enrolled person.
  [[nodiscard]] NamedSpeakers name(Rows rows, std::span<const Index> speakers,
                                   const Execution& execution = {}) const;

 private:
  const Gallery& gallery_;
  Sets enrolled_;
};

}  // namespace lingauss
