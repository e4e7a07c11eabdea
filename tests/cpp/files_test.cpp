#include "file_support.h"
#include "io/model/tensor_file.h"
#include "lingauss/kaldi.h"
#include "lingauss/model_file.h"
#include "lingauss/pyannote.h"

namespace lingauss {
namespace {

struct Files : TestWithFolder {
  Random random{1};
  Matrix rows = standard_normal(4, 7, random);
  Verifier verifier = staged_verifier(7, 4, random);

  void write_archive(const std::string& target) const {
    Keys keys;
    for (const char* key : {"a", "b", "c", "d"}) keys.push_back(key);
    ArchiveWriter writer(target);
    writer.write(keys, rows);
    writer.commit();
  }
};

KeyedRows first_block(const std::string& source) {
  return ArchiveReader(source).next().value_or(KeyedRows());
}

TEST_F(Files, ArchivesKeepKeysAndValues) {
  write_archive("ark,scp:" + path("binary.ark") + "," + path("list.scp"));
  write_archive("ark,t:" + path("text.ark"));
  for (const char* name : {"binary.ark", "list.scp", "text.ark"}) {
    const KeyedRows block = first_block(path(name));
    ASSERT_EQ(block.keys.size(), 4);
    EXPECT_EQ(block.keys[3], "d");
    EXPECT_TRUE(near(block.rows().to_matrix(), rows, 0));
  }
}

TEST_F(Files, ACutArchiveNamesItsKey) {
  write_archive(path("cut.ark"));
  std::filesystem::resize_file(path("cut.ark"), std::filesystem::file_size(path("cut.ark")) - 1);
  EXPECT_TRUE(refuses([&] { first_block(path("cut.ark")); }, "key 'd'"));
  EXPECT_EQ(first_block("ark,p:" + path("cut.ark")).keys.size(), 3);
}

TEST_F(Files, ACommandInAListDoesNotRunUnasked) {
  const std::string list = file_with("list.scp", "a touch " + path("ran") + " |\n");
  EXPECT_TRUE(refuses([&] { first_block(list); }, "`allow_pipes`"));
  EXPECT_FALSE(std::filesystem::exists(path("ran")));
}

TEST_F(Files, AModelComesBackTheSame) {
  const std::vector<std::string> columns{"a", "b", "c", "", "e", "f \"", "g"};
  save_model({.model = verifier, .summary = {.rows = 9}, .columns = columns}, path("model"));
  const ModelFile loaded = load_model(path("model"));
  EXPECT_TRUE(loaded.verifier() == verifier);
  EXPECT_EQ(loaded.columns, columns);
  EXPECT_EQ(loaded.summary.rows, 9);
}

TEST_F(Files, EachKindComesBackUnderItsOwnName) {
  const auto low_rank = [&](LowRankGaussian::Kind kind, const Matrix& range) {
    return LowRankGaussian({.kind = kind,
                            .mean = Vector::Zero(7),
                            .loadings = rows.transpose(),
                            .noise_variance = Vector::Ones(7),
                            .findings = {.observed_range = range}});
  };
  Matrix range(2, 7);
  range << rows.colwise().minCoeff(), rows.colwise().maxCoeff();
  const std::pair<AnyModel, std::string_view> kinds[] = {
      {verifier.model(), "JointBayesian"},
      {verifier, "Verifier"},
      {low_rank(LowRankGaussian::Kind::factor_analysis, {}), "FactorAnalysis"},
      {low_rank(LowRankGaussian::Kind::ppca, range), "PPCA"}};
  for (const auto& [model, estimator] : kinds) {
    ModelFile{model}.save(path("model"));
    EXPECT_EQ(ModelFile::load(path("model")).estimator(), estimator);
    EXPECT_EQ(load_model(path("model")).serialize(), contents("model"));
  }
  const auto loaded = std::get<LowRankGaussian>(load_model(path("model")).model);
  EXPECT_TRUE(near(loaded.parameters().findings.observed_range, range, 0));
}

TEST_F(Files, ARangeTakesPartOfAnObject) {
  const std::string matrix = file_with("matrix", "[\n 1 2 3\n 4 5 6 ]");
  const std::string list = file_with("list.scp", "a " + matrix + "[1:4,1:2]\nb " + matrix + "[0:0,0:1]\n");
  EXPECT_TRUE(near(first_block(list).rows().to_matrix(), Matrix{{5, 6}, {1, 2}}, 0));
  EXPECT_TRUE(
      refuses([&] { first_block(file_with("bad.scp", "a " + matrix + "[2:2]")); }, "outside its 2 rows"));
}

TEST_F(Files, ADamagedOrNewerModelIsRefused) {
  std::string bytes = ModelFile{verifier}.serialize();
  for (std::size_t at = 0; at < bytes.size(); at += 23) {
    std::string changed = bytes;
    changed[at] ^= 4;
    EXPECT_THROW(ModelFile::deserialize(changed), InvalidInput) << at;
    EXPECT_THROW(ModelFile::deserialize(bytes.substr(0, at)), InvalidInput) << at;
  }
  const std::string version = R"("version":")";
  bytes[bytes.find(version) + version.size()] = '9';
  seal(bytes);
  EXPECT_TRUE(refuses([&] { ModelFile::deserialize(bytes); }, "format version 9"));
}

TEST_F(Files, AGalleryComesBackForItsOwnModelAlone) {
  const Verifier plain = DenseIdentityModel(7, 5, random).model();
  Gallery gallery(plain);
  gallery.add(std::vector<std::string>{"a", "b", "a", "c"}, with_gaps(rows, 0.2, random));
  save_gallery(gallery, path("gallery"));
  const Gallery loaded = load_gallery(path("gallery"), plain).gallery;
  EXPECT_EQ(loaded.labels(), gallery.labels());
  EXPECT_TRUE(near(loaded.search(rows).scores, gallery.search(rows).scores));
  EXPECT_TRUE(refuses([&] { load_gallery(path("gallery"), verifier); }, "another model"));
}

TEST_F(Files, KaldisFilesKeepTheScores) {
  export_kaldi(verifier, folder);
  const Verifier imported = import_kaldi({path("plda"), path("mean.vec"), path("transform.mat")});
  EXPECT_TRUE(near(all_scores(imported, rows), all_scores(verifier, rows)));

  const Verifier plain = DenseIdentityModel(7, 3, random).model();
  export_kaldi(plain, path("plain"));
  const Verifier alone = import_kaldi({.plda = path("plain/plda"), .normalization = Rescaling::none});
  EXPECT_TRUE(near(all_scores(alone, rows), all_scores(plain, rows)));
}

TEST_F(Files, PyannotesArraysKeepTheScores) {
  const Verifier imported = import_pyannote({.mean1 = standard_normal(7, 1, random),
                                             .lda = standard_normal(7, 3, random),
                                             .mean2 = standard_normal(3, 1, random),
                                             .mu = standard_normal(3, 1, random),
                                             .tr = standard_normal(3, 3, random),
                                             .psi = Vector::Ones(3)});
  const Verifier again = import_pyannote(export_pyannote(imported).arrays);
  EXPECT_TRUE(near(all_scores(again, rows), all_scores(imported, rows)));
}

}  // namespace
}  // namespace lingauss
