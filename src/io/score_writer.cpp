#include <utility>

#include "compute/parallel.h"
#include "io/csv.h"
#include "io/output.h"
#include "io/trials.h"

namespace lingauss {
namespace {

void require_one_word(std::string_view key, const ScoreFormat& format) {
  if (format.delimiter != ' ' || (!key.empty() && key.find_first_of(" \t\r\n") == std::string_view::npos))
    return;
  fail("the key ", in_quotes(key), " is not one word, so the output must be a table: name it FILE.csv");
}

void append_key(std::string& out, std::string_view key, const ScoreFormat& format) {
  if (format.delimiter == ' ') {
    out += key;
  } else {
    append_csv_cell(out, key);
  }
  out += format.delimiter;
}

/// Both keys lie in one line of a list.
void append_keys(std::string& out, std::string_view enroll, std::string_view test,
                 const ScoreFormat& format) {
  // Most lists hold the pair just as it is to be written.
  const char* after = std::to_address(enroll.end());
  if (format.delimiter == ' ' && after + 1 == test.data() && *after == ' ') {
    out.append(enroll.data(), enroll.size() + 1 + test.size()).push_back(' ');
    return;
  }
  append_key(out, enroll, format);
  append_key(out, test, format);
}

void append_score(std::string& out, double score, Precision precision, const ScoreFormat& format) {
  if (precision == Precision::float32) {
    append_number(out, static_cast<float>(score * format.unit));
  } else {
    append_number(out, score * format.unit);
  }
  out += '\n';
}

Keys cells_of(const KeyIndex& names, const ScoreFormat& format) {
  Keys cells;
  std::string cell;
  for (Index i = 0; i < names.size(); ++i) {
    require_one_word(names.keys()[i], format);
    cell.clear();
    append_key(cell, names.keys()[i], format);
    cells.push_back(cell);
  }
  return cells;
}

std::vector<Index> find_keys(const KeyIndex& names, std::span<const std::string_view> keys, bool kaldi_keys) {
  if (!kaldi_keys) return names.find_all(keys);
  Keys renamed;
  std::string storage;
  for (const std::string_view key : keys) renamed.push_back(kaldi_key(key, storage));
  return names.find_all(renamed.views());
}

/// Part of a chunk of trials, which one thread parses, scores and formats.
struct TrialPiece {
  std::string_view text;
  std::vector<Trial> trials;
  std::vector<std::string_view> enroll_keys;
  std::vector<std::string_view> test_keys;
  std::vector<std::string_view> unknown;
  std::string output;
};

}  // namespace

void ScoreWriter::write_header(std::initializer_list<std::string_view> keys) {
  if (std::exchange(started_, true) || format_.delimiter == ' ') return;
  std::string header;
  for (const std::string_view key : keys) append_key(header, key, format_);
  output_.write(header + format_.heading + '\n');
}

std::vector<std::string> ScoreWriter::write_trials(NamedSets enroll, NamedSets test, const TrialList& list,
                                                   const Execution& execution) {
  constexpr std::size_t kPieceBytes = std::size_t{128} << 10;
  TrialReader trials(list);
  std::string_view chunk = trials.next_chunk();
  const Precision precision = enroll.sets.precision();

  const auto score_piece = [&](TrialPiece& piece) {
    piece.trials.clear();
    piece.enroll_keys.clear();
    piece.test_keys.clear();
    piece.unknown.clear();
    piece.output.clear();
    for (Fields fields; const std::optional<TrialLine> line = trials.take_trial(piece.text, fields);) {
      piece.enroll_keys.emplace_back(line->enroll.data(), line->enroll.size());
      piece.test_keys.emplace_back(line->test.data(), line->test.size());
    }
    const std::vector<Index> firsts = find_keys(enroll.names, piece.enroll_keys, list.kaldi_keys);
    const std::vector<Index> seconds = find_keys(test.names, piece.test_keys, list.kaldi_keys);
    for (std::size_t t = 0; t < firsts.size(); ++t) {
      const Trial trial{firsts[t], seconds[t]};
      if (trial.enroll >= 0 && trial.test >= 0) {
        piece.enroll_keys[piece.trials.size()] = piece.enroll_keys[t];
        piece.test_keys[piece.trials.size()] = piece.test_keys[t];
        piece.trials.push_back(trial);
        continue;
      }
      const std::string_view key =
          piece.unknown.emplace_back(trial.enroll < 0 ? piece.enroll_keys[t] : piece.test_keys[t]);
      if (list.skip_missing) continue;
      std::string storage;
      const KeyIndex& names = trial.enroll < 0 ? enroll.names : test.names;
      const bool is_path = names.find(kaldi_key(key, storage)) != KeyIndex::kAbsent;
      fail(trials.lines().place(key), ": the ", trial.enroll < 0 ? "enrolment" : "test", " side has no key ",
           in_quotes(key),
           is_path ? ". `trial_keys=kaldi` reads VoxCeleb's paths as Kaldi's keys"
                   : ". `skip_missing` leaves such trials out");
    }
    const Vector scores = score_trials(enroll.sets, test.sets, piece.trials, kSerial);
    for (Index t = 0; t < scores.size(); ++t) {
      append_keys(piece.output, piece.enroll_keys[t], piece.test_keys[t], format_);
      append_score(piece.output, scores[t], precision, format_);
    }
  };

  write_header({"enroll", "test"});
  std::vector<TrialPiece> pieces;
  std::vector<std::string> unwritten;
  const auto write_earlier = [&] {
    for (const std::string& output : unwritten) output_.write(output);
  };
  FaultyKeys unknown;
  Index scored = 0;
  for (; !chunk.empty(); chunk = trials.next_chunk()) {
    Index count = 0;
    for (; !chunk.empty(); chunk.remove_prefix(pieces[count++].text.size())) {
      if (count == std::ssize(pieces)) pieces.emplace_back();
      pieces[count].text = whole_lines(chunk, kPieceBytes);
    }
    // One task writes the last chunk's scores while the others work on this one.
    parallel_for(execution, count + 1,
                 [&](Index task, int) { task == 0 ? write_earlier() : score_piece(pieces[task - 1]); });
    unwritten.resize(count);
    for (Index p = 0; p < count; ++p) {
      std::swap(unwritten[p], pieces[p].output);
      scored += std::ssize(pieces[p].trials);
      for (const std::string_view key : pieces[p].unknown) unknown.add(key);
    }
    poll(execution, {"Scoring trials", scored});
  }
  write_earlier();
  if (scored + unknown.count() == 0) fail(trials.lines().name(), " has no trials");
  const std::string skipped = unknown.describe("trial") + " with an unknown key";
  if (scored == 0) fail(trials.lines().name(), " has nothing but ", skipped);
  if (unknown.count() == 0) return {};
  return {"Skipped " + skipped + "."};
}

void ScoreWriter::write_all_pairs(NamedSets enroll, NamedSets test, const Execution& execution) {
  constexpr Index kScoresAtOnce = Index{1} << 20;
  constexpr Index kScoresInTask = Index{1} << 14;
  const Keys rows = cells_of(enroll.names, format_);
  const Keys columns = cells_of(test.names, format_);
  write_header({"enroll", "test"});
  const Index band = std::max<Index>(1, kScoresAtOnce / std::max<Index>(1, columns.size()));
  const Precision precision = enroll.sets.precision();
  Matrix scores;
  std::vector<std::string> outputs;
  for (Index first = 0; first < rows.size(); first += band) {
    scores.resize(std::min(band, rows.size() - first), columns.size());
    score_rows(enroll.sets, test.sets, first, scores, execution);
    outputs.resize(tile_count(scores.size(), kScoresInTask));
    for_each_tile(execution, scores.size(), kScoresInTask, [&](Index begin, Index count, int) {
      std::string& out = outputs[begin / kScoresInTask];
      out.clear();
      for (Index at = begin; at < begin + count; ++at) {
        (out += rows[first + at / columns.size()]) += columns[at % columns.size()];
        append_score(out, scores.data()[at], precision, format_);
      }
    });
    for (const std::string& output : outputs) output_.write(output);
    poll(execution, {"Scoring", first + scores.rows(), rows.size()});
  }
}

void ScoreWriter::write_matches(const Keys& probes, const std::vector<std::string>& labels,
                                const Matches& matches, Precision precision) {
  const bool is_table = format_.delimiter != ' ';
  write_header({"probe", "rank", "match"});
  std::string out;
  for (Index i = 0; i < probes.size(); ++i) {
    require_one_word(probes[i], format_);
    for (Index j = 0; j < matches.indices.cols(); ++j) {
      const Index match = matches.indices(i, j);
      if (match < 0 && j > 0) break;
      std::string_view label = is_table ? "" : "<unknown>";
      if (match >= 0) label = labels[match];
      if (label.starts_with('\0')) label.remove_prefix(1);  // Python marks a label that is a number.
      require_one_word(label, format_);
      append_key(out, probes[i], format_);
      if (is_table) append_key(out, std::to_string(j + 1), format_);
      append_key(out, label, format_);
      append_score(out, matches.scores(i, j), precision, format_);
    }
  }
  output_.write(out);
}

}  // namespace lingauss
