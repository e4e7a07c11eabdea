#include "clustering/diarizer.h"

#include <cmath>
#include <numeric>

#include "base/checks.h"
#include "clustering/agglomeration.h"
#include "clustering/overlap.h"
#include "clustering/vbx.h"
#include "clustering/within_scale.h"

namespace lingauss {
namespace {

Windows windows_of(const JointBayesian& model, const SetSums& rows, Index directions,
                   const Execution& execution) {
  constexpr Index kRowsInTask = 256;
  const Index width = std::min(directions, model.rank());
  Windows windows{Matrix(rows.size(), width), Vector(rows.size()), scoring_variances(model).head(width)};
  for_each_tile(execution, rows.size(), kRowsInTask, [&](Index first, Index count, int) {
    LinkageScorer scorer(model, {});
    Cluster scratch;
    for (Index t = first; t < first + count; ++t) {
      windows.u.row(t) = scorer.completed_sum(lone_row(rows, t, scratch)).head(width);
      windows.counts[t] = rows.information(t).count;
    }
  });
  return windows;
}

/// For a recording of `rows` rows, of which `overlap` hold one independent observation.
VbxSettings settings_for(const DiarizationOptions& options, double rows, double overlap, double slope) {
  // All rows together are worth this times the root of the independent observations to the speakers'
  // posteriors. More rows of one speaker also show more of that speaker's moods and microphones, so with a
  // fixed worth long recordings split and short ones merge. On assembled conversations 1 to 1.5 did alike.
  constexpr double kWorthOfRoot = 1.25;
  // The chance of a jump from one independent observation to the next. From 0.2 to 0.6 did alike.
  constexpr double kJumpProbability = 0.4;
  // A calibration's slope measures how overconfident two single rows are. A row against a speaker is less so.
  const double scale = options.acoustic_scale.value_or(std::sqrt(std::min(slope, 1.0)) / overlap);
  const double row_weight = std::min(1 / overlap, kWorthOfRoot / std::sqrt(rows * overlap));
  return {scale, options.speaker_regularization.value_or(scale / row_weight),
          options.loop_probability.value_or(1 - kJumpProbability / overlap)};
}

/// The `most` largest clusters, numbered from 0. The rows of the others are left without one.
std::vector<Index> largest_clusters(std::span<const Index> names, Index most) {
  std::vector<Index> sizes(names.size());
  for (const Index name : names) {
    if (name != kNoCluster) ++sizes[name];
  }
  std::vector<Index> clusters = cluster_names(names);
  std::ranges::stable_sort(clusters, std::greater(), [&](Index name) { return sizes[name]; });
  std::vector<Index> number_of(names.size(), kNoCluster);
  for (Index i = 0; i < std::min(most, std::ssize(clusters)); ++i) number_of[clusters[i]] = i;
  std::vector<Index> labels;
  labels.reserve(names.size());
  for (const Index name : names) labels.push_back(name == kNoCluster ? name : number_of[name]);
  return labels;
}

/// Gives a row without a label that of the row before, or at the start the first there is.
std::vector<Index> with_labels_carried_on(std::vector<Index> labels) {
  Index last = *std::ranges::find_if(labels, [](Index label) { return label != kNoCluster; });
  for (Index& label : labels) last = label = label == kNoCluster ? last : label;
  return labels;
}

class Diarizer {
 public:
  Diarizer(const JointBayesian& model, const Calibration& line, const SetSums& rows,
           const DiarizationOptions& options, const Execution& execution)
      : model_(model),
        line_(line),
        rows_(rows),
        execution_(execution),
        least_(options.speakers.value_or(options.min_speakers)),
        most_(options.speakers.value_or(options.max_speakers.value_or(rows.size()))),
        windows_(windows_of(model, rows, options.directions, execution)),
        overlap_(window_overlap(windows_)),
        settings_(settings_for(options, windows_.counts.sum(), overlap_, line.slope)) {
    if (is_calibrated()) return;
    // A model from another domain, or from few speakers, expects one speaker's rows to lie too close.
    row_scale_ = 1 / std::sqrt(std::max(1.0, within_speaker_variance(windows_, overlap_)));
    if (!options.acoustic_scale && !options.speaker_regularization) windows_.u *= row_scale_;
  }

  std::vector<Index> run(std::span<const Index> initial) {
    std::vector<Index> labels =
        vbx(windows_, initial.empty() ? over_clustering() : numbered_by_appearance(initial), settings_, 1,
            execution_)
            .labels;
    while (merge_speakers(labels, initial.empty())) labels = refined(std::move(labels));
    return std::ranges::max(labels) + 1 < least_ ? refined(even_clustering()) : labels;
  }

 private:
  [[nodiscard]] bool is_calibrated() const { return line_ != Calibration(); }
  [[nodiscard]] double observations() const { return windows_.counts.sum() / overlap_; }

  /// Clusters some evenly spread rows by `merge`, and keeps the `most` largest clusters.
  std::vector<Index> start_from(const std::function<std::vector<Index>(const SetSums&)>& merge, Index most) {
    // VBx places the other rows. The longest stride still finds a speaker of some seconds.
    constexpr Index kEnoughRows = 2048;
    constexpr Index kLongestStride = 8;
    const auto observed = static_cast<Index>(windows_.counts.sum());
    const Index stride = std::min({tile_count(observed, kEnoughRows), kLongestStride, observed / least_});
    std::vector<Index> taken;
    for (Index t = 0, seen = 0; t < rows_.size(); ++t) {
      if (!rows_.is_empty(t) && seen++ % stride == 0) taken.push_back(t);
    }
    const SetSums sample = scaled_rows(model_, rows_, taken, row_scale_, execution_);
    std::vector<Index> start(rows_.size(), kNoCluster);
    for (Index i = 0; const Index label : largest_clusters(merge(sample), most)) start[taken[i++]] = label;
    return start;
  }

  /// VBx can only lose speakers, so it starts from too many.
  std::vector<Index> over_clustering() {
    constexpr double kLeastLogOdds = 0.5;
    // Beyond this many times the root of the observations, the clusters are crumbs that only cost time.
    constexpr Index kMostForRoot = 4;
    // An uncalibrated model may score all of one room's speakers above 0, so its scores do not set the count.
    const auto root = static_cast<Index>(std::sqrt(observations()));
    const Index least = std::max(least_, is_calibrated() ? 1 : root);
    return start_from(
        [&](const SetSums& sample) {
          return merge_above(model_, sample, {.is_average = true, .line = line_}, kLeastLogOdds, least,
                             execution_);
        },
        std::max(2 * least, kMostForRoot * root));
  }

  /// The least number of speakers. Merging by likelihood gives no outlier a cluster while large ones remain.
  std::vector<Index> even_clustering() {
    return start_from(
        [&](const SetSums& sample) {
          return merge_to_count(model_, sample, {.line = line_}, 0, least_, execution_).names;
        },
        least_);
  }

  /// VBx from these labels, for as long as it keeps enough speakers.
  std::vector<Index> refined(std::vector<Index> start) {
    std::vector<Index> labels = vbx(windows_, start, settings_, least_, execution_).labels;
    return labels.empty() ? numbered_by_appearance(with_labels_carried_on(std::move(start))) : labels;
  }

  /// Merges the likeliest pairs while there are too many speakers. VBx can also settle with one speaker in
  /// two halves, and `mends_splits` merges those. Returns whether any were merged.
  bool merge_speakers(std::vector<Index>& labels, bool mends_splits) const {
    // Halves must pass for one speaker even if each row is worth this many times what VBx gives it. But no
    // rows are worth more than the independent observations that they hold, which are few in a short
    // recording.
    constexpr double kCaution = 3;
    const double weight = kCaution * settings_.row_weight();
    const Index before = std::ranges::max(labels) + 1;
    if (before <= (mends_splits ? least_ : most_)) return false;
    std::vector<SetStatistics> speakers(before);
    for (SetStatistics& speaker : speakers) speaker.sum.setZero(windows_.psi.size());
    for (Index t = 0; t < std::ssize(labels); ++t) {
      speakers[labels[t]].information.count += windows_.counts[t];
      speakers[labels[t]].sum += windows_.u.row(t);
    }
    const Vector independent = independent_observations(windows_, labels, overlap_);
    for (Index s = 0; s < before; ++s)
      speakers[s] *= std::min(weight, independent[s] / std::max(speakers[s].information.count, 1.0));
    EvidenceSolver solver(windows_.psi);
    Matrix ratios = Matrix::Constant(before, before, -INFINITY);
    std::vector<Index> live(before);
    std::iota(live.begin(), live.end(), 0);
    const auto score_against_others = [&](Index a) {
      const auto evidence = [&](const SetStatistics& set) {
        return solver.solve(set.information, {}, set.sum);
      };
      const double own = evidence(speakers[a]);
      for (const Index b : live) {
        if (b == a) continue;
        SetStatistics both = speakers[a];
        both += speakers[b];
        ratios(a, b) = ratios(b, a) = evidence(both) - own - evidence(speakers[b]);
      }
      poll(execution_);
    };
    for (const Index a : live) score_against_others(a);
    while (std::ssize(live) > least_) {
      Index kept = 0;
      Index absorbed = 0;
      const double best = ratios.maxCoeff(&kept, &absorbed);
      if (std::ssize(live) <= most_ && !(mends_splits && best > 0)) break;
      speakers[kept] += speakers[absorbed];
      std::ranges::replace(labels, absorbed, kept);
      std::erase(live, absorbed);
      ratios.row(absorbed).setConstant(-INFINITY);
      ratios.col(absorbed).setConstant(-INFINITY);
      score_against_others(kept);
    }
    labels = numbered_by_appearance(labels);
    return std::ssize(live) < before;
  }

  const JointBayesian& model_;
  Calibration line_;
  const SetSums& rows_;
  const Execution& execution_;
  Index least_;
  Index most_;
  Windows windows_;
  double overlap_;
  VbxSettings settings_;
  double row_scale_ = 1;
};

}  // namespace

void check_diarization_options(const DiarizationOptions& options) {
  if (options.min_speakers < 1)
    fail(mention::option("min_speakers"), " is ", options.min_speakers, "; it must be at least 1");
  if (options.max_speakers && *options.max_speakers < options.min_speakers)
    fail(mention::option("max_speakers"), " is ", *options.max_speakers, ", but ",
         mention::option("min_speakers"), " is ", options.min_speakers);
  if (options.speakers && (*options.speakers < options.min_speakers ||
                           *options.speakers > options.max_speakers.value_or(*options.speakers)))
    fail(mention::option("n_speakers"), " is ", *options.speakers, ", outside the range of ",
         mention::option("min_speakers"), " and ", mention::option("max_speakers"));
  for (const auto& [name, scale] : {std::pair("acoustic_scale", options.acoustic_scale),
                                    std::pair("speaker_regularization", options.speaker_regularization)}) {
    if (scale && !(*scale > 0 && std::isfinite(*scale)))
      fail(mention::option(name), " is ", *scale, "; it must be a finite number above 0");
  }
  if (const auto loop = options.loop_probability; loop && !(*loop >= 0 && *loop < 1))
    fail(mention::option("loop_probability"), " is ", *loop, "; it must be at least 0 and below 1");
  if (options.directions < 1)
    fail(mention::option("n_directions"), " is ", options.directions, "; it must be at least 1");
}

std::vector<Index> diarize_sets(const JointBayesian& model, const Calibration& line, const SetSums& rows,
                                const DiarizationOptions& options, std::span<const Index> initial,
                                const Execution& execution) {
  check_diarization_options(options);
  if (!initial.empty() && std::ssize(initial) != rows.size())
    fail("there are ", rows.size(), " rows but ", initial.size(), " labels in ", mention::option("initial"));
  Index observed = 0;
  for (Index t = 0; t < rows.size(); ++t) observed += rows.is_empty(t) ? 0 : 1;
  const Index least = options.speakers.value_or(options.min_speakers);
  if (least > std::max<Index>(observed, 1)) {
    fail(mention::option(options.speakers ? "n_speakers" : "min_speakers"), " is ", least, ", but only ",
         observed, " rows have anything observed");
  }
  if (observed <= 1) return std::vector<Index>(rows.size());
  return Diarizer(model, line, rows, options, execution).run(initial);
}

}  // namespace lingauss
