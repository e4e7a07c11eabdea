#include <numeric>

#include "clustering/forward_backward.h"
#include "clustering/overlap.h"
#include "clustering/partition.h"
#include "clustering/vbx.h"
#include "lingauss/cluster_files.h"
#include "support.h"

namespace lingauss {
namespace {

struct Conversation {
  Windows windows;
  std::vector<Index> speakers;
};

/// Speakers take turns of `turn` rows. A row's noise is the mean of `overlap` pieces, shared with its
/// neighbours.
Conversation conversation_of(Index rows, Index speakers, Index turn, Index overlap, Random& random) {
  constexpr Index kWidth = 32;
  const Vector psi = Vector::LinSpaced(kWidth, 4, 0.5);
  const Matrix voices = standard_normal(speakers, kWidth, random) * psi.cwiseSqrt().asDiagonal();
  const Matrix noise = standard_normal(rows + overlap, kWidth, random) / std::sqrt(overlap);
  Conversation made{{Matrix(rows, kWidth), Vector::Ones(rows), psi}, {}};
  for (Index t = 0; t < rows; ++t) {
    made.speakers.push_back(t / turn % speakers);
    made.windows.u.row(t) = voices.row(made.speakers.back()) + noise.middleRows(t, overlap).colwise().sum();
  }
  return made;
}

JointBayesian model_of_windows(const Windows& windows) {
  const Index width = windows.psi.size();
  return JointBayesian::from_projection(Vector::Zero(width), Matrix::Identity(width, width), windows.psi);
}

TEST(ForwardBackward, EqualsTheSumOverAllPaths) {
  constexpr Index kSteps = 6;
  constexpr Index kStates = 3;
  Random random(1);
  const Matrix log_emissions = 2 * standard_normal(kSteps, kStates, random).array() - 1000;
  const Vector prior = (Vector(kStates) << 0.6, 0.3, 0.1).finished();
  for (const double loop : {0.0, 0.4, 0.99}) {
    double total = 0;
    Matrix responsibilities = Matrix::Zero(kSteps, kStates);
    Vector entries = Vector::Zero(kStates);
    for (Index code = 0; code < std::lround(std::pow(kStates, kSteps)); ++code) {
      double probability = 1;
      Matrix visited = Matrix::Zero(kSteps, kStates);
      Vector entered = Vector::Zero(kStates);
      for (Index t = 0, rest = code, before = -1; t < kSteps; ++t, rest /= kStates) {
        const Index state = rest % kStates;
        const double jump = (t == 0 ? 1 : 1 - loop) * prior[state];
        const double transition = jump + (state == before ? loop : 0);
        probability *= transition * std::exp(log_emissions(t, state) + 1000);
        visited(t, state) = 1;
        entered[state] += jump / transition;
        before = state;
      }
      total += probability;
      responsibilities += probability * visited;
      entries += probability * entered;
    }
    const StatePosteriors found = forward_backward(log_emissions, prior, loop);
    EXPECT_NEAR(found.log_likelihood, std::log(total) - 1000 * kSteps, 1e-9);
    EXPECT_TRUE(near(found.responsibilities, responsibilities / total));
    EXPECT_TRUE(near(found.entries, entries / total));
  }
}

TEST(Vbx, NeverLowersItsBound) {
  Random random(2);
  for (const VbxSettings& settings :
       {VbxSettings{0.3, 17, 0.99}, VbxSettings{0.07, 0.8, 0}, VbxSettings{1, 1, 0.5}}) {
    Conversation made = conversation_of(300, 4, 15, 3, random);
    made.windows.u.row(7).setZero();
    made.windows.counts[7] = 0;
    std::vector<Index> start(300);
    for (Index& label : start) label = std::uniform_int_distribution<Index>(0, 11)(random);
    const std::vector<double> bounds = vbx(made.windows, start, settings, 1, kSerial).bounds;
    ASSERT_GT(bounds.size(), 3);
    EXPECT_GT(bounds.back(), bounds.front() + 1);
    for (std::size_t i = 1; i < bounds.size(); ++i) EXPECT_GE(bounds[i], bounds[i - 1] - 1e-8);
  }
}

TEST(Vbx, BoundIsTheEvidenceOfALoneSpeaker) {
  Random random(3);
  const Windows windows = conversation_of(20, 1, 1, 1, random).windows;
  const SetStatistics all{{20}, windows.u.colwise().sum()};
  EXPECT_NEAR(vbx(windows, std::vector<Index>(20), {}, 1, kSerial).bounds.back(), all.evidence(windows.psi),
              1e-8);
}

TEST(Diarization, MeasuresTheOverlapOfWindows) {
  Random random(4);
  for (const Index overlap : {1, 2, 6, 10}) {
    const double found = window_overlap(conversation_of(1000, 3, 50, overlap, random).windows);
    EXPECT_NEAR(found, static_cast<double>(overlap), 0.15 * static_cast<double>(overlap));
  }
}

TEST(Diarization, MeasuresTheOverlapOfAFewWindows) {
  Random random(7);
  for (const Index rows : {10, 14, 20})
    EXPECT_NEAR(window_overlap(conversation_of(rows, 1, 1, 6, random).windows), 6, 2) << rows << " rows";
}

TEST(Diarization, CountsIndependentObservationsByTheVarianceOfTheirMean) {
  constexpr Index kRows = 20;
  constexpr Index kOverlap = 4;
  Random random(8);
  Conversation made = conversation_of(kRows, 2, 3, kOverlap, random);
  made.windows.counts[7] = 0;
  const Vector found = independent_observations(made.windows, made.speakers, kOverlap);
  for (const Index speaker : {0, 1}) {
    // The mean's weight on each piece of noise, whose variance is 1 / kOverlap.
    Vector weights = Vector::Zero(kRows + kOverlap);
    for (Index t = 0; t < kRows; ++t) {
      if (made.speakers[t] == speaker) weights.segment(t, kOverlap).array() += made.windows.counts[t];
    }
    weights *= kOverlap / weights.sum();
    EXPECT_NEAR(found[speaker], kOverlap / weights.squaredNorm(), 1e-12);
  }
}

TEST(Diarization, FindsTheSpeakersOfShortAndLongRecordings) {
  Random random(5);
  for (const auto& [rows, speakers, turn, overlap] :
       {std::array<Index, 4>{16, 2, 3, 1}, {40, 1, 1, 1}, {60, 2, 1, 1}, {480, 2, 30, 6}, {5000, 8, 40, 6}}) {
    const Conversation made = conversation_of(rows, speakers, turn, overlap, random);
    const std::vector<Index> labels =
        diarize(model_of_windows(made.windows), made.windows.u, {}, {}, kSerial);
    const Index right = std::transform_reduce(labels.begin(), labels.end(), made.speakers.begin(), Index{0},
                                              std::plus(), std::equal_to());
    EXPECT_GE(right, rows * 98 / 100) << rows << " rows";
  }
}

TEST(Diarization, KeepsToTheBoundsOnItsSpeakers) {
  Random random(6);
  const Conversation made = conversation_of(90, 3, 10, 1, random);
  const JointBayesian model = model_of_windows(made.windows);
  const auto speakers = [&](const DiarizationOptions& options, std::span<const Index> initial = {}) {
    return std::ranges::max(diarize(model, made.windows.u, options, initial, kSerial)) + 1;
  };
  for (const Index count : {1, 2, 3, 5, 90}) {
    EXPECT_EQ(speakers({.speakers = count}), count);
    EXPECT_EQ(speakers({.speakers = count}, made.speakers), count);
  }
  EXPECT_EQ(speakers({.min_speakers = 2, .max_speakers = 6}), 3);
  EXPECT_EQ(speakers({.min_speakers = 4}), 4);
  EXPECT_EQ(speakers({.max_speakers = 2}), 2);
  EXPECT_TRUE(refuses([&] { speakers({.speakers = 91}); }, "only 90 rows"));
  EXPECT_TRUE(refuses([&] { speakers({.loop_probability = 1}); }, "below 1"));
}

TEST(SpeakerTurns, CutOverlapsAtTheirMiddleAndKeepPauses) {
  const auto turns_of = [](const std::vector<Segment>& segments, const std::vector<Index>& labels) {
    std::vector<std::array<double, 3>> found;
    for (const auto& [start, end, speaker] : speaker_turns(segments, labels))
      found.push_back({start, end, static_cast<double>(speaker)});
    return found;
  };
  using Turns = std::vector<std::array<double, 3>>;
  EXPECT_EQ(turns_of({{0, 0, 3}, {1, 1, 4}, {2, 2, 5}, {3, 3, 6}, {4, 6, 7}, {5, 8, 9}}, {0, 0, 1, 1, 1, 1}),
            (Turns{{0, 3, 0}, {3, 7, 1}, {8, 9, 1}}));
  // One segment inside another, and one of no length.
  EXPECT_EQ(turns_of({{0, 0, 10}, {1, 2, 4}, {2, 5, 5}}, {0, 1, 2}),
            (Turns{{0, 3, 0}, {3, 4, 1}, {4, 10, 0}}));
}

}  // namespace
}  // namespace lingauss
