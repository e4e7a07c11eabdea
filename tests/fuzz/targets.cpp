#include "targets.h"

#include <fstream>

#include "io/model/tensor_file.h"
#include "lingauss/cells.h"
#include "lingauss/cluster_files.h"
#include "lingauss/error.h"
#include "lingauss/kaldi.h"
#include "lingauss/labels.h"
#include "lingauss/model_file.h"
#include "lingauss/plink.h"
#include "lingauss/trial_lists.h"

namespace lingauss::fuzz {
namespace {

const Execution kOneThread{.threads = 1};

void allow_refusal(const std::function<void()>& work) {
  try {
    work();
  } catch (const InvalidInput& error) {
    if (*error.what() == '\0') throw std::logic_error("a refusal has no message");
  }
}

/// Writes the parts of `bytes` under these names, and returns how many there were.
std::size_t write_files(std::string_view bytes, std::initializer_list<const char*> names) {
  std::size_t count = 0;
  for (const char* name : names) {
    const std::size_t end = bytes.find(kNextFile);
    write_file(name, bytes.substr(0, end));
    ++count;
    if (end == std::string_view::npos) break;
    bytes.remove_prefix(end + kNextFile.size());
  }
  return count;
}

void read_vectors(const std::string& source) {
  allow_refusal([&] {
    ArchiveReader reader(source, /*allow_pipes=*/false);
    while (const auto block = reader.next()) {
      if (block->keys.size() != block->rows().rows()) throw std::logic_error("keys and rows do not pair up");
    }
  });
}

/// Two rows, the second with a gap if `gap`.
Matrix probe_rows(Index columns, bool gap) {
  Matrix rows = Matrix::Constant(2, columns, 0.5);
  if (columns > 0) rows(1, 0) = gap ? std::numeric_limits<double>::quiet_NaN() : -1;
  return rows;
}

void require_numbers(const Matrix& scores) {
  if (scores.hasNaN()) throw std::logic_error("a score is NaN");
}

void use_model(const Verifier& verifier) {
  for (const bool gap : {false, true}) {
    const Sets sets(verifier, probe_rows(verifier.columns(), gap), {}, kOneThread);
    require_numbers(score_matrix(sets, sets, kOneThread));
  }
}

void use_model(const Mixture& model) {
  const Matrix rows = probe_rows(model.columns(), true);
  static_cast<void>(model.log_density(rows, kOneThread));
  static_cast<void>(model.impute(rows, true, kOneThread));
  static_cast<void>(model.sample(2, 0, 0, kOneThread));
}

void use_model(const Imputer& model) {
  const Matrix rows = probe_rows(model.columns(), true);
  static_cast<void>(model.impute(rows, true, kOneThread));
  static_cast<void>(model.interval(rows, 0.95, kOneThread));
  static_cast<void>(model.sample_missing(rows, 2, 0, 0, kOneThread));
  static_cast<void>(model.outliers(rows));
}

void use_model(const LowRankGaussian& model) {
  require_numbers(model.impute(probe_rows(model.columns(), true), true, kOneThread).values);
}

void use_model(const Calibrator& model) {
  require_numbers(model.transform(probe_rows(model.systems(), false),
                                  probe_rows(model.columns() - model.systems(), false), true, kOneThread));
}

void require_pairs(const LabelledScores& read) {
  if (read.scores.size() != read.is_target.size()) throw std::logic_error("scores and labels do not pair up");
  require_numbers(read.scores);
}

}  // namespace

void write_file(const std::string& path, std::string_view bytes) {
  // Cutting a file short makes some file systems write it to the disk, which a new file is spared.
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
}

void read_archive(std::string_view bytes) {
  write_file("input", bytes);
  read_vectors(bytes.size() % 2 == 0 ? "ark:input" : "ark,p:input");
}

void read_scp(std::string_view bytes) {
  // No location may leave the folder or name standard input.
  if (bytes.find_first_of("/-") != std::string_view::npos || bytes.find("..") != std::string_view::npos)
    return;
  write_file("input", bytes);
  read_vectors(bytes.size() % 2 == 0 ? "scp:input" : "scp,p:input");
}

void read_lists(std::string_view bytes) {
  write_file("input", bytes);
  const bool option = bytes.size() % 2 == 0;
  Keys keys;
  for (const char* key : {"a", "b", "c"}) keys.push_back(key);
  for (const auto read : {RowGrouper::by_labels, RowGrouper::by_spk2utt}) {
    allow_refusal([&] {
      RowGrouper grouper = read({"input"});
      grouper.assign(keys, nullptr);
      static_cast<void>(grouper.finish("data", option));
    });
  }
  allow_refusal([&] { static_cast<void>(SampleCounts({"input"}).of(keys)); });
}

void read_score_file(std::string_view bytes) {
  const char* const last = write_files(bytes, {"first", "second"}) == 2 ? "second" : "first";
  const bool option = bytes.size() % 2 == 0;
  allow_refusal([&] { require_pairs(read_labelled_scores({{"first"}}).value_or(LabelledScores())); });
  allow_refusal([&] { require_pairs(read_scores_by_same_key({{"first"}}, option)); });
  allow_refusal(
      [&] { require_pairs(read_scores_of_trials({{"first"}}, {{last}, std::nullopt, option, option})); });
  allow_refusal([&] { require_numbers(read_matches({{"first"}}, {last}).scores); });
  allow_refusal([&] {
    const LabelledScores trials = read_unlabelled_scores({{"first"}}, option);
    allow_refusal([&] { static_cast<void>(read_scores_like({{last}}, trials, option)); });
    allow_refusal([&] { static_cast<void>(read_sources(trials, {last})); });
    allow_refusal([&] { static_cast<void>(read_conditions(trials, {last})); });
    require_numbers(read_quality(trials, {last}));
  });
}

void read_segments(std::string_view bytes) {
  SegmentFiles files{.segments = {"segments"}, .skip_missing = bytes.size() % 2 == 0};
  if (write_files(bytes, {"segments", "counts"}) == 2) files.speaker_counts = ListFile{"counts"};
  Keys keys;
  for (const char* key : {"a", "b", "c", "d"}) keys.push_back(key);
  allow_refusal([&] {
    Warnings warnings;
    for (const Recording& recording : read_recordings(files, keys, warnings)) {
      std::vector<Index> labels;
      labels.reserve(recording.segments.size());
      for (const Segment& segment : recording.segments) labels.push_back(segment.row % 2);
      double reached = 0;
      for (const SpeakerTurn& turn : speaker_turns(recording.segments, labels)) {
        if (!(reached <= turn.start && turn.start < turn.end))
          throw std::logic_error("turns are out of order");
        reached = turn.end;
      }
    }
  });
}

void read_kaldi_model(std::string_view bytes) {
  const std::size_t count = write_files(bytes, {"plda", "mean", "transform"});
  KaldiImport files{"plda"};
  if (count > 1) files.mean = "mean";
  if (count > 2) files.transform = "transform";
  allow_refusal([&] { use_model(import_kaldi(files)); });
}

void read_plink(std::string_view bytes) {
  if (write_files(bytes, {"input.bed", "input.bim", "input.fam"}) < 3) return;
  allow_refusal([&] {
    const PlinkReader reader("input.bed");
    // Each variant is wanted as it is, and then with its alleles swapped.
    std::vector<Variant> wanted = reader.variants();
    const Index count = std::ssize(wanted);
    for (const Variant& own : reader.variants()) wanted.push_back({own.name, own.other, own.counted});
    const MatrixOf<std::uint8_t> codes = reader.read(wanted, kOneThread);
    const Cells cells(Genotypes{codes.data(), reader.samples().size(), codes.rows(), codes.cols()});
    Matrix room;
    const Matrix calls = cells.expanded(room).dense().to_matrix();
    const std::vector<VariantMatch> matches = reader.match(wanted);
    for (Index j = 0; j < count; ++j) {
      if (matches[j] != VariantMatch::same) throw std::logic_error("a variant does not match itself");
      const Eigen::ArrayXd sums = calls.col(j) + calls.col(count + j);
      if (matches[count + j] == VariantMatch::swapped && !(sums == 2 || sums.isNaN()).all()) {
        throw std::logic_error("the two alleles' counts do not add up to 2");
      }
    }
  });
}

void read_model_file(std::string_view bytes) {
  allow_refusal([&] {
    // With its checksum mended, a changed file reaches the code behind that check.
    std::string sealed(bytes);
    seal(sealed);
    write_file("input", sealed);
    if (is_gallery_file("input")) {
      const Gallery gallery = load_gallery("input").gallery;
      const Matrix probes = probe_rows(gallery.sets().verifier().columns(), false);
      require_numbers(gallery.search(probes, 2, std::nullopt, kOneThread).scores);
    } else {
      std::visit([](const auto& model) { use_model(model); }, ModelFile::load("input").model);
    }
  });
}

}  // namespace lingauss::fuzz
