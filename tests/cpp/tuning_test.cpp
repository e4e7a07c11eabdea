#include "lingauss/tuning.h"

#include "identity_support.h"

namespace lingauss {
namespace {

struct Tuning : testing::Test {
  Random random{1};
  DenseIdentityModel dense{4, 8, random};
  JointBayesian::Samples data = dense.model().sample(30, 3, 2);
  JointBayesian::Samples unseen = dense.model().sample(60, 2, 3);

  [[nodiscard]] double unseen_cllr(const Verifier& verifier) const {
    const Matrix scores = all_scores(verifier, unseen.rows);
    SplitScores split;
    for (Index i = 0; i < scores.rows(); ++i) {
      for (Index j = 0; j < i; ++j) {
        (unseen.labels[i] == unseen.labels[j] ? split.targets : split.nontargets).push_back(scores(i, j));
      }
    }
    return Evaluation(split.targets, split.nontargets).cllr();
  }
};

TEST_F(Tuning, ComesNearTheTrueModelWithOrWithoutGaps) {
  for (const double share : {0.0, 0.03}) {
    const Matrix rows = with_gaps(data.rows, share, random);
    const VerifierFit fit = fit_verifier({rows, data.labels});
    EXPECT_GT(fit.model.chain().held_out.value_or(HeldOutFigures()).identities, 0);
    EXPECT_LT(unseen_cllr(fit.model), unseen_cllr(dense.model()) + 0.15);
  }
}

TEST_F(Tuning, KeepsFixedChoicesAndGivesOneModelOnACluster) {
  const VerifierOptions options{.components = 3,
                                .standardization = Standardization::soften,
                                .length_norm = true,
                                .within_shrinkage = 0.25};
  const VerifierFit whole = fit_verifier({data.rows, data.labels}, options);
  EXPECT_EQ(whole.model.model().directions(), 3);
  EXPECT_EQ(whole.selection.choices.within_shrinkage, 0.25);
  const VerifierFit parts = fit_verifier(scattered_rows(data.rows, 20, nullptr, data.labels), options);
  EXPECT_TRUE(near(all_scores(parts.model, unseen.rows), all_scores(whole.model, unseen.rows), 1e-6));
}

TEST_F(Tuning, FitsBothNonlinearStagesAndRefusesThemOnceDamaged) {
  const Matrix rows = with_gaps(data.rows, 0.03, random);
  const Verifier verifier =
      fit_verifier({rows, data.labels}, {.warp = ColumnWarp::rank, .kernel_features = 6}).model;
  EXPECT_LT(unseen_cllr(verifier), unseen_cllr(dense.model()) + 0.2);
  EXPECT_TRUE(all_scores(verifier, with_gaps(unseen.rows, 0.4, random)).allFinite());
  const auto refuses_damage = [&](const auto& damage) {
    Verifier::Chain chain = verifier.chain();
    damage(std::get<RankWarp>(chain.stages[1]), std::get<KernelFeatures>(chain.stages.back()));
    return refuses([&] { const Verifier damaged(chain); }, "not valid");
  };
  EXPECT_TRUE(refuses_damage([](RankWarp& warp, KernelFeatures&) { warp.knots(0, 1) = warp.knots(0, 0); }));
  EXPECT_TRUE(refuses_damage([](RankWarp& warp, KernelFeatures&) { warp.scores.resize(4, 0); }));
  EXPECT_TRUE(refuses_damage([](RankWarp&, KernelFeatures& kernel) { kernel.landmarks.resize(1, 1); }));
  EXPECT_TRUE(refuses_damage([](RankWarp&, KernelFeatures& kernel) { kernel.noise = -1; }));
  EXPECT_TRUE(refuses_damage([](RankWarp&, KernelFeatures& kernel) { kernel.weights(0, 0) = std::nan(""); }));
}

TEST_F(Tuning, WarnsWhenNoIdentityCanBeHeldOut) {
  const VerifierFit fit = fit_verifier({data.rows.topRows(9), std::span(data.labels).first(9)});
  EXPECT_FALSE(fit.model.chain().held_out);
  ASSERT_FALSE(fit.summary.warnings.empty());
  EXPECT_NE(fit.summary.warnings.back().text().find("too few identities"), std::string::npos);
  EXPECT_TRUE(all_scores(fit.model, unseen.rows).allFinite());
}

TEST_F(Tuning, RefusesAStreamThatChangesBetweenPasses) {
  // So many rows that a sample is drawn, and there is a third pass.
  const auto many = dense.model().sample(310, 100, 4);
  for (const int changed : {2, 3}) {
    for (const bool loses_labels : {false, true}) {
      int passes = 0;
      const Dataset stream = Dataset::stream([&](const Dataset::BlockVisitor& visit) {
        if (++passes != changed) return visit({many.rows, many.labels});
        visit(loses_labels ? Block{many.rows} : Block{many.rows.leftCols(2), many.labels});
      });
      const VerifierOptions fixed{4, Standardization::scale, false,          0,
                                  0, BetweenTarget::total,   Rescaling::none};
      EXPECT_TRUE(
          refuses([&] { fit_verifier(stream, fixed); }, loses_labels ? "lacks labels" : "had 4 columns"));
    }
  }
}

TEST_F(Tuning, PassesOnARefusalThatComesWhileCandidatesAreTried) {
  bool searching = false;
  const Execution refusing{1, [&](const Progress& progress) {
                             if (searching && progress.stage.empty()) throw InvalidInput("no memory");
                             searching = searching || progress.stage == "Trying candidates";
                             return true;
                           }};
  EXPECT_TRUE(refuses([&] { fit_verifier({data.rows, data.labels}, {}, refusing); }, "no memory"));
}

}  // namespace
}  // namespace lingauss
