#include "lingauss/clustering.h"

#include <numeric>
#include <set>

#include "clustering/agglomeration.h"
#include "clustering/membership.h"
#include "clustering/merger.h"
#include "identity_support.h"
#include "verifier/scoring/sets.h"

namespace lingauss {
namespace {

using Labels = std::vector<Index>;

DenseIdentityModel spread_model(Index columns, double spread, Random& random) {
  DenseIdentityModel dense(columns, 2 * columns, random);
  dense.between *= spread * spread;
  return dense;
}

Labels members_of(const Labels& labels, Index label) {
  Labels members;
  for (Index row = 0; row < std::ssize(labels); ++row) {
    if (labels[row] == label) members.push_back(row);
  }
  return members;
}

Index count_of(const Labels& labels) { return std::ssize(std::set(labels.begin(), labels.end())); }

/// Of a partition under a Chinese restaurant process, but for a constant.
double log_posterior(const DenseIdentityModel& dense, const Matrix& rows, const Labels& labels,
                     double log_alpha) {
  double sum = 0;
  for (const Index label : std::set(labels.begin(), labels.end())) {
    const Labels members = members_of(labels, label);
    sum += dense.log_density(rows(members, Eigen::all)) + std::lgamma(members.size()) + log_alpha;
  }
  return sum;
}

void for_each_partition(Labels& labels, Index row, Index used, const std::function<void()>& visit) {
  if (row == std::ssize(labels)) return visit();
  for (labels[row] = 0; labels[row] <= used; ++labels[row])
    for_each_partition(labels, row + 1, std::max(used, labels[row] + 1), visit);
}

Cluster cluster_of(LinkageScorer& scorer, const SetSums& rows, const Labels& members) {
  Cluster cluster;
  Cluster scratch;
  lone_row(rows, members[0], cluster);
  for (const Index row : std::span(members).subspan(1)) {
    scorer.add(cluster, lone_row(rows, row, scratch));
    scorer.finish(cluster);
  }
  return cluster;
}

TEST(Linkage, ByLikelihoodIsTheChangeInTheLogPosterior) {
  Random random(1);
  const DenseIdentityModel dense = spread_model(5, 2, random);
  const JointBayesian model = dense.model();
  for (const double gaps : {0.0, 0.3}) {
    const Matrix rows = with_gaps(model.sample(1, 12, 1).rows, gaps, random);
    const Sets sets(model, rows);
    LinkageScorer scorer(model, {});
    Cluster first = cluster_of(scorer, sets.state().sets, {0, 1, 2, 3, 4, 5, 6, 7, 8});
    const Cluster second = cluster_of(scorer, sets.state().sets, {9, 10, 11});
    EXPECT_NEAR(scorer.log_odds(first, second),
                log_posterior(dense, rows, Labels(12), 0) -
                    log_posterior(dense, rows, {0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1}, 0),
                1e-6);
    // With gaps, the row was compacted with the others.
    Cluster scratch;
    scorer.remove_row(first, lone_row(sets.state().sets, 0, scratch));
    scorer.finish(first);
    EXPECT_NEAR(scorer.log_odds(scratch, first),
                dense.ratio(rows.topRows(1), rows.middleRows(1, 8)) + std::log(8), 1e-6);
  }
}

TEST(Linkage, ByAverageIsTheMeanOfThePairsScores) {
  Random random(2);
  const JointBayesian model = spread_model(6, 2, random).model();
  const Calibration line{0.3, 1.5};
  const Matrix rows = model.sample(4, 2, 1).rows;
  const Sets sets(model, rows);
  LinkageScorer scorer(model, {.is_average = true, .line = line});
  EXPECT_NEAR(scorer.log_odds(cluster_of(scorer, sets.state().sets, {0, 1, 2, 3, 4}),
                              cluster_of(scorer, sets.state().sets, {5, 6, 7})),
              all_scores(Verifier(model).with_calibration(line), rows).topRightCorner(5, 3).mean(), 1e-9);
}

TEST(Merging, FindsThePartitionThatExhaustiveSearchFinds) {
  constexpr int kCases = 40;
  constexpr double kLogAlpha = 0.7;
  Random random(3);
  int found = 0;
  for (int seed = 0; seed < kCases; ++seed) {
    const DenseIdentityModel dense = spread_model(3, 2, random);
    const JointBayesian model = dense.model();
    Matrix rows = with_gaps(model.sample(3, 2, seed).rows, seed % 2 == 0 ? 0 : 0.2, random);
    rows.col(0) = model.sample(3, 2, seed).rows.col(0);
    Labels labels(rows.rows());
    double best = -INFINITY;
    for_each_partition(labels, 0, 0,
                       [&] { best = std::max(best, log_posterior(dense, rows, labels, kLogAlpha)); });

    const Sets sets(model, rows);
    const Labels merged = merge_above(model, sets.state().sets, {}, kLogAlpha, 1, kSerial);
    Memberships moved(model, sets.state().sets, {}, merged, {}, kSerial);
    moved.move_rows();
    const double ours = log_posterior(dense, rows, moved.names(), kLogAlpha);
    EXPECT_GE(ours, log_posterior(dense, rows, merged, kLogAlpha) - 1e-9);
    // Merging is greedy, so it may end at a partition that is nearly as likely.
    EXPECT_GT(ours, best - 1) << "seed " << seed;
    found += ours > best - 1e-9 ? 1 : 0;
  }
  EXPECT_GE(found, kCases * 9 / 10);
}

TEST(Merging, LeavesNoPairAboveTheFloor) {
  Random random(4);
  const JointBayesian model = spread_model(8, 1.5, random).model();
  const Sets sets(model, model.sample(40, 12, 1).rows);
  for (const MergeRule& rule : {MergeRule{}, MergeRule{.correlation = 0.2}, MergeRule{.is_average = true}}) {
    const Labels names = merge_above(model, sets.state().sets, rule, 1, 1, kSerial);
    Partition partition(model, sets.state().sets, rule, names, kSerial);
    const Labels clusters = cluster_names(names);
    EXPECT_LT(clusters.size(), names.size() / 4);
    for (const Index a : clusters) {
      for (const Index b : clusters) EXPECT_TRUE(a >= b || partition.log_odds(a, b) < 1);
    }
  }
}

TEST(Moving, PutsMisplacedRowsBackAndGivesTheirPosterior) {
  Random random(5);
  const DenseIdentityModel dense = spread_model(6, 3, random);
  const JointBayesian model = dense.model();
  const Matrix rows = model.sample(3, 4, 2).rows;
  const Sets sets(model, rows);
  Memberships memberships(model, sets.state().sets, {}, {0, 1, 1, 1, 0, 0, 0, 0, 8, 8, 8, 8}, {true},
                          kSerial);
  memberships.move_rows();
  const Labels labels = numbered_by_appearance(memberships.names());
  ASSERT_EQ(labels, (Labels{0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2}));
  const double log_alpha = 4;
  const Vector strengths = memberships.strengths({}, log_alpha);
  for (Index row = 0; row < rows.rows(); ++row) {
    double total = 0;
    for (Labels other = labels; const Index place : {0, 1, 2, 3}) {
      other[row] = place;
      total += std::exp(log_posterior(dense, rows, other, log_alpha) -
                        log_posterior(dense, rows, labels, log_alpha));
    }
    EXPECT_NEAR(strengths[row], 1 / total, 1e-6);
  }
}

TEST(Clustering, ConcentrationExpectsTheClustersThatThereAre) {
  const double alpha = std::exp(log_concentration(50, 400, 400));
  double expected = 0;
  for (int i = 0; i < 400; ++i) expected += alpha / (alpha + i);
  EXPECT_NEAR(expected, 50, 0.05);
  EXPECT_EQ(log_concentration(1, 400, 400), 0);
  EXPECT_NEAR(log_concentration(400, 400, 1000), std::log(1000), 1e-6);
}

TEST(Clustering, RecoversIdentitiesAcrossBatchesInAnyOrder) {
  Random random(6);
  const JointBayesian model = spread_model(24, 5, random).model();
  const auto [rows, truth] = model.sample(kRowsInBatch / 2, 5, 1);
  const Labels labels = cluster(model, rows, {}, kSerial).labels;
  EXPECT_EQ(labels, truth);
  EXPECT_EQ(cluster(model, rows, {.clusters = kRowsInBatch / 2}, {.threads = 2}).labels, truth);

  // Where the identities overlap, any dependence on the order would show.
  const JointBayesian close = spread_model(6, 1.5, random).model();
  const Matrix mixed = close.sample(kRowsInBatch / 8, 9, 1).rows;
  Labels order(mixed.rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);
  const Labels shuffled = cluster(close, Matrix(mixed(order, Eigen::all)), {}, kSerial).labels;
  Labels restored(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) restored[order[i]] = shuffled[i];
  EXPECT_EQ(numbered_by_appearance(restored), cluster(close, mixed, {}, kSerial).labels);
}

TEST(Clustering, GivesAnyCountThatIsAskedFor) {
  Random random(7);
  const JointBayesian model = spread_model(5, 3, random).model();
  Matrix rows = model.sample(10, 12, 1).rows;
  rows.row(3).setConstant(kGap);
  for (const Index count : {1, 2, 9, 10, 50, 119, 120})
    EXPECT_EQ(count_of(cluster(model, rows, {.clusters = count}).labels), count);
  EXPECT_EQ(count_of(cluster(model, rows, {.threshold = 1e9}).labels), 120);
  EXPECT_EQ(count_of(cluster(model, rows, {.threshold = -1e9}).labels), 2);
  EXPECT_TRUE(refuses([&] { cluster(model, rows, {.clusters = 121}); }, "the number of rows, 120"));
  rows(77, 2) = INFINITY;
  EXPECT_TRUE(refuses([&] { cluster(model, rows); }, "row 77"));
}

TEST(Clustering, CanBeCancelled) {
  Random random(8);
  const JointBayesian model = spread_model(5, 3, random).model();
  const Matrix rows = model.sample(10, 12, 1).rows;
  for (const std::string_view stage : {"Clustering", "Moving rows"}) {
    const Execution stops{1, [&](const Progress& progress) { return progress.stage != stage; }};
    EXPECT_THROW(cluster(model, rows, {}, stops), Cancelled);
  }
}

}  // namespace
}  // namespace lingauss
