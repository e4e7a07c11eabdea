// Fits a model, saves and loads it, and scores identities that it has not seen.

#include <lingauss/model_file.h>

#include <iostream>

namespace lg = lingauss;

int main() try {
  // Made-up data: 16 columns, in which identities differ more than their samples do.
  const lg::Matrix unit = lg::Matrix::Identity(16, 16);
  const auto truth = lg::JointBayesian::from_covariances(lg::Vector::Zero(16), 3 * unit, unit);
  const auto training = truth.sample(/*identities=*/300, /*per_identity=*/8, /*seed=*/1);
  const auto unseen = truth.sample(100, 4, 2);

  const auto [model, summary] = lg::fit_joint_bayesian({training.rows, training.labels});
  lg::save_model({.model = model, .summary = summary}, "example.model");
  const lg::Verifier verifier = lg::load_model("example.model").verifier();

  const lg::Sets samples(verifier, unseen.rows);
  const lg::Matrix scores = lg::score_matrix(samples, samples);
  std::vector<double> targets;
  std::vector<double> nontargets;
  for (lg::Index i = 0; i < scores.rows(); ++i) {
    for (lg::Index j = 0; j < i; ++j) {
      (unseen.labels[i] == unseen.labels[j] ? targets : nontargets).push_back(scores(i, j));
    }
  }
  const lg::Evaluation result(targets, nontargets);
  std::cout << "EER " << 100 * result.eer() << "%, Cllr " << result.cllr() << '\n';
  return result.eer() < 0.05 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
