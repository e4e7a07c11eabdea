#include <fstream>
#include <sstream>

#include "base/random.h"
#include "lingauss/kaldi.h"
#include "lingauss/model_file.h"
#include "targets.h"
#include "verifier/chain/population.h"

namespace lingauss::fuzz {
namespace {

std::string contents(const char* path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

std::string joined(const std::string& first, const std::string& second) {
  return first + std::string(kNextFile) + second;
}

Matrix draws(Index rows, Index columns) {
  Random random(rows + columns);
  return standard_normal(rows, columns, random);
}

void write_vectors(const std::string& target, Rows rows) {
  Keys keys;
  for (const char* key : {"a", "b"}) keys.push_back(key);
  ArchiveWriter writer(target);
  writer.write(keys, rows);
  writer.commit();
}

JointBayesian plain_model() {
  return JointBayesian::from_projection(draws(2, 1), draws(2, 2), Vector::Ones(2));
}

Verifier chained_model() {
  return Verifier({.stages = {ColumnScaling{draws(3, 1), Vector::Ones(3)},
                              AffineMap{draws(3, 2), draws(2, 1)}, LengthScaling{}},
                   .model = plain_model(),
                   .pooling = Pooling::before_stages,
                   .rescaling = Rescaling::kaldi});
}

/// With all that held-out trials teach.
Verifier validated_model() {
  Verifier::Chain chain = Verifier(plain_model()).chain();
  chain.calibration = ScoreCalibration({.curve = {1, 2},
                                        .bounds = Bounds{-3, 4},
                                        .validation = TrialFigures(),
                                        .information = 0.5,
                                        .set_damping = 0.5,
                                        .first_line = Calibration(),
                                        .digests = {7}});
  chain.session_correlation = 0.5;
  chain.held_out.emplace();
  const DistanceDistribution distances{.knots = Vector::LinSpaced(2, -1, 2),
                                       .shares = Vector::LinSpaced(2, 0.9, 0.1)};
  const Vector one = Vector::Ones(2);
  chain.population =
      std::make_shared<const Population>(Population{-one, one, -9 * one, 9 * one, distances, distances});
  return Verifier(std::move(chain));
}

Verifier nonlinear_model() {
  const Matrix knots = Eigen::RowVector3d(-1, 0, 2);
  return Verifier({.stages = {RankWarp{knots, draws(1, 3)}, KernelFeatures{.centre = draws(1, 1),
                                                                           .axes = Matrix::Ones(1, 1),
                                                                           .scales = Vector::Ones(1),
                                                                           .landmarks = draws(2, 1),
                                                                           .weights = draws(2, 1),
                                                                           .variances = Vector::Ones(1)}},
                   .model = plain_model()});
}

std::string gallery_file(const Verifier& verifier, const Matrix& rows) {
  Gallery gallery(verifier);
  std::vector<std::string> labels(rows.rows(), "a");
  for (Index i = 1; i < rows.rows(); i += 2) labels[i] = "b";
  gallery.add(labels, rows);
  save_gallery(gallery, "gallery");
  return contents("gallery");
}

}  // namespace

Seeds archive_seeds() {
  write_vectors("ark,scp:double.ark,double.scp", draws(2, 3));
  write_vectors("ark,scp:float.ark,float.scp", MatrixOf<float>(draws(2, 3).cast<float>()));
  write_vectors("ark,t:text.ark", draws(2, 3));
  return {contents("double.ark"), contents("float.ark") + contents("text.ark") + contents("float.ark"),
          "a [\n 1 2 ]\nb [ nan +3e2]\n"};
}

Seeds scp_seeds() {
  archive_seeds();
  write_file("matrix", " [\n 1 2 3\n 4 5 6 ]\n");
  write_file("whole", " [ 1 2 3 ]\n");
  return {contents("float.scp") + contents("double.scp"), "a text.ark:2\r\nb whole\r\n", "a true |\n",
          "a text.ark:2[1:2]\nb matrix[1:1,0:1]\nc matrix[0:0,1:2]\n"};
}

Seeds list_seeds() {
  return {"a x\nb x\nc y\n",
          "x\r\nx\r\ny",
          "\xEF\xBB\xBFx a b\ny c\n",
          "a 1\nb 2\nc 3\n",
          "a 0 0.9000\nb 0 1.0000\n",
          "key,cluster,strength\n\"a\",0,0.9000\nb,1,1.0000\n",
          std::string("a \0B\4\2\0\0\0", 9)};
}

Seeds score_file_seeds() {
  const std::string scores = "a a 1.5\na b -2e1\nx/y.wav b +3 target\n";
  return {"a a 1 inf\na b 0 -2.5\n",
          "1.5 target\n-1 imp\n",
          "enroll,test,log10_score,label\r\n'=a,\"x \"\"y\"\"\n\",1234.5,TRUE\r\n,,,\r\n",
          "probe\trank\tmatch\tscore\na\t1\tb\t0.5\nb\t1\t\t-7\n",
          joined(scores, "a a target\na b nontarget\n"),
          joined(scores, "1 a a\n0 x/y.wav b\n")};
}

Seeds segment_seeds() {
  const std::string segments = "b call 0.75 2.25\r\na call 0 1.5\r\n\r\nc talk 1e1 12 1";
  return {segments, "a x 0 9\nb x 1 2\nc x 1 1\nd y 0 1\n", joined(segments, "call 2\ntalk 3\n")};
}

Seeds kaldi_model_seeds() {
  export_kaldi(chained_model(), ".");
  const std::string as_text = "<Plda>  [ 0 1 ]\n [\n 2 0\n 1 3 ]\n [ 4 0.5 ]\n</Plda> ";
  return {contents("plda"), joined(contents("plda"), joined(contents("mean.vec"), contents("transform.mat"))),
          as_text, joined(as_text, joined("[ 1 2 3 ]", "[\n 1 0 2 1\n 0 1 1 1 ]"))};
}

Seeds plink_seeds() {
  const std::string variants = "1 rs1 0 10 A C\n1\t.\t0\t20\t0\tG\r\n";
  std::string five;
  for (const char* sample : {"a", "b", "c", "d", "e"}) five += std::string("f ") + sample + " 0 0 1 -9\n";
  return {joined(joined("\x6C\x1B\x01\x02\x03", variants), "f a 0 0 1 -9"),
          joined(joined("\x6C\x1B\x01\xE4\x01\x1B\x02", variants), five)};
}

Seeds model_file_seeds() {
  const LowRankGaussian latent({.kind = LowRankGaussian::Kind::bayesian_pca,
                                .mean = draws(3, 1),
                                .loadings = draws(3, 1),
                                .noise_variance = Vector::Ones(3),
                                .uncertainty = Matrix::Constant(1, 3, 0.1)});
  Matrix gaps = draws(3, 2);
  gaps(0, 1) = std::numeric_limits<double>::quiet_NaN();
  Matrix shared_gaps = draws(10, 2);
  shared_gaps.col(1).setConstant(gaps(0, 1));
  Matrix table = draws(30, 3).array().exp();
  table.col(2) = (table.col(0).array() > 1).cast<double>();
  return {gallery_file(plain_model(), shared_gaps),
          ModelFile{.model = plain_model(), .columns = {"x", "y"}}.serialize(),
          ModelFile{.model = chained_model(), .selection = Selection()}.serialize(),
          ModelFile{latent}.serialize(),
          ModelFile{fit_mixture(table, {.clusters = 2, .components = 1}).model}.serialize(),
          ModelFile{fit_imputer(table, {.clusters = 2, .categorical_columns = {2}}).model}.serialize(),
          gallery_file(plain_model(), gaps),
          gallery_file(validated_model(), gaps),
          ModelFile{.model = nonlinear_model()}.serialize(),
          gallery_file(chained_model(), draws(3, 3))};
}

}  // namespace lingauss::fuzz
