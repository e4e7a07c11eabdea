#include "lingauss/score_files.h"

#include <charconv>
#include <numbers>

#include "base/checks.h"
#include "file_support.h"
#include "io/text/number_text.h"
#include "lingauss/labels.h"

namespace lingauss {
namespace {

KeyIndex index_of(const std::vector<std::string>& keys) {
  KeyIndex index;
  for (const std::string& key : keys) index.insert(key);
  return index;
}

struct ScoreFiles : TestWithFolder {
  Random random{1};
  Verifier verifier = staged_verifier(7, 4, random);
  Sets sets{verifier, standard_normal(5, 7, random)};
  Matrix expected = score_matrix(sets, sets);
  KeyIndex words = index_of({"a", "b", "0", "1", "id-v-1"});
  KeyIndex awkward = index_of({"=1+1", "a b", "x,\"y\"\n", "-3", "'@"});

  /// Gives `write` a writer of the file "scores".
  void write_scores(const ScoreFormat& format, const std::function<void(ScoreWriter&)>& write) const {
    OutputFile output(path("scores"));
    ScoreWriter writer(output, format);
    write(writer);
    output.commit();
  }

  std::vector<std::string> write_trials(const TrialList& trials) {
    std::vector<std::string> warnings;
    write_scores({}, [&](ScoreWriter& writer) {
      warnings = writer.write_trials({sets, words}, {sets, words}, trials, {.threads = 3});
    });
    return warnings;
  }
};

TEST_F(ScoreFiles, TrialsKeepTheirOrderAcrossChunksAndThreads) {
  // The padding makes several chunks of few trials, and the tab a pair that cannot be copied whole.
  constexpr Index kTrials = 9000;
  std::string lines;
  Vector due(kTrials);
  for (Index t = 0; t < kTrials; ++t) {
    const auto enroll = static_cast<Index>(random() % 5);
    const auto test = static_cast<Index>(random() % 5);
    due[t] = expected(enroll, test);
    lines.append(words.keys()[enroll]).append(t % 3 == 0 ? "\t" : " ").append(words.keys()[test]);
    lines.append(1000, ' ').append(enroll == test ? "target\r\n" : "nontarget\n");
  }
  const TrialList trials{{file_with("trials", lines)}};
  EXPECT_TRUE(write_trials(trials).empty());

  std::istringstream written(contents("scores"));
  std::string enroll;
  std::string test;
  Vector scores(kTrials);
  for (double& score : scores) written >> enroll >> test >> score;
  EXPECT_TRUE(near(scores, due));
  EXPECT_FALSE(written >> enroll);
  EXPECT_TRUE(near(read_scores_of_trials({{path("scores")}}, trials).scores, due));
}

TEST_F(ScoreFiles, AnUnknownKeyIsRefusedOrCounted) {
  TrialList trials{{file_with("trials", "a b\na id/v/1.wav\nb a")}};
  EXPECT_TRUE(
      refuses([&] { write_trials(trials); }, "line 2: the test side has no key 'id/v/1.wav'. `trial_keys"));
  EXPECT_FALSE(std::filesystem::exists(path("scores")));
  trials.skip_missing = true;
  EXPECT_EQ(write_trials(trials),
            std::vector<std::string>{"Skipped 1 trial ('id/v/1.wav') with an unknown key."});
  EXPECT_EQ(std::ranges::count(contents("scores"), '\n'), 2);
  trials.kaldi_keys = true;
  EXPECT_TRUE(write_trials(trials).empty());
}

TEST_F(ScoreFiles, TrialsThatFitBothFormatsAreRefused) {
  const ListFile file{file_with("trials", "0 a 1\n1 b 0\n")};
  EXPECT_TRUE(refuses([&] { write_trials({file}); }, "two ways"));
  write_trials({file, TrialFormat::kaldi});
  EXPECT_TRUE(contents("scores").starts_with("0 a "));
  write_trials({file, TrialFormat::voxceleb});
  EXPECT_TRUE(contents("scores").starts_with("a 1 "));
}

TEST_F(ScoreFiles, ATableOfAllPairsKeepsAwkwardKeys) {
  const auto write_all = [&](ScoreWriter& writer) {
    writer.write_all_pairs({sets, awkward}, {sets, awkward});
  };
  EXPECT_TRUE(refuses([&] { write_scores({}, write_all); }, "'a b' is not one word"));
  for (const char delimiter : {',', '\t'}) {
    write_scores({delimiter, "log10_score", 1 / std::numbers::ln10}, write_all);
    const LabelledScores read = read_scores_by_same_key({{path("scores")}});
    EXPECT_TRUE(near(read.scores, Vector(expected.reshaped<Eigen::RowMajor>())));
    EXPECT_TRUE(near(Vector(read.is_target.cast<double>()), Vector(Matrix::Identity(5, 5).reshaped()), 0));
  }
  EXPECT_TRUE(contents("scores").starts_with("enroll\ttest\tlog10_score\n'=1+1\t'=1+1\t"));
}

TEST_F(ScoreFiles, AProbeWithoutAMatchGetsOneLine) {
  const Keys probes = index_of({"p", "q"}).keys();
  Matches matches;
  matches.scores = Matrix{{2.5, 0.5}, {-1, -2}};
  matches.indices = MatrixOf<Index>{{1, 0}, {-1, -1}};
  const auto write = [&](ScoreWriter& writer) {
    writer.write_matches(probes, {"a", "=b"}, matches, Precision::float32);
  };
  write_scores({}, write);
  EXPECT_EQ(contents("scores"), "p =b 2.5\np a 0.5\nq <unknown> -1\n");
  write_scores({','}, write);
  EXPECT_EQ(contents("scores"), "probe,rank,match,score\np,1,'=b,2.5\np,2,a,0.5\nq,1,,-1\n");
}

TEST_F(ScoreFiles, ACellComesBackAsItWas) {
  constexpr std::string_view kAlphabet = "a1,;|\"'=-\n\r\t";
  for (int trial = 0; trial < 200; ++trial) {
    std::string key;
    for (auto length = 1 + random() % 5; length > 0; --length) key += kAlphabet[random() % kAlphabet.size()];
    // Two scores for one trial are refused, in a message that shows its keys.
    const std::string row = csv_cell(key) + ",t,";
    const ScoreFile file{{file_with("scores", text("enroll,test,score\n", row, "1\n", row, "2"))}};
    std::string shown;
    for (const char byte : key)
      shown += byte == '\n'   ? "\\x0a"
               : byte == '\r' ? "\\x0d"
               : byte == '\t' ? "\\x09"
                              : std::string(1, byte);
    EXPECT_TRUE(refuses([&] { read_scores_by_same_key(file); }, "for '" + shown + "' against 't'"));
  }
}

TEST_F(ScoreFiles, LabelsPairUpWithRowsInAnyOrder) {
  RowGrouper grouper = RowGrouper::by_spk2utt({"ark:" + file_with("spk2utt", "x 0 a\ny b 9\n")});
  EXPECT_EQ(grouper.assign(words.keys()), (std::vector<Index>{0, 1, 0, -1, -1}));
  EXPECT_EQ(grouper.finish("data", true).size(), 2);
  EXPECT_TRUE(
      refuses([&] { static_cast<void>(grouper.finish("data", false)); }, "2 vectors ('1', 'id-v-1')"));
}

TEST(NumberText, IsWhatTheStandardLibraryWrites) {
  std::vector<float> values{0, 1, 3, 0.5F, 0.001F, 99999.99F, 1e5F, 0.3F, 1e-45F, 3e38F, 1234.5F};
  Random random(1);
  for (int i = 0; i < 100000; ++i) {
    // Short significands give the ties.
    const auto significand = static_cast<float>(random() % (i % 2 == 0 ? 1 << 24 : 1 << 12));
    values.push_back(std::ldexp(i % 3 == 0 ? -significand : significand, -static_cast<int>(random() % 36)));
  }
  at_each_simd_level([&] {
    const FloatDigits digits(values);
    for (std::size_t i = 0; i < values.size(); ++i) {
      char ours[kNumberBytes];
      char theirs[kNumberBytes];
      ASSERT_EQ(std::string(ours, digits.write(ours, i)),
                std::string(theirs, std::to_chars(theirs, std::end(theirs), values[i]).ptr));
    }
  });
  for (const float value : values) {
    std::string ours;
    append_number(ours, value);
    char theirs[kNumberBytes];
    ASSERT_EQ(ours, std::string(theirs, std::to_chars(theirs, std::end(theirs), value).ptr));
  }
}

}  // namespace
}  // namespace lingauss
