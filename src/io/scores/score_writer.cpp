#include <cmath>
#include <utility>

#include "base/parallel.h"
#include "io/scores/score_lines.h"

namespace lingauss {
namespace {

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

/// `scores` is of the enrolled sets from `first` on, against every test set.
void rescore_band(SharedRows& shared, Index first, Matrix& scores, const Execution& execution) {
  const std::span<const Trial> pairs = shared.pairs(first, first + scores.rows());
  std::vector<double> found(pairs.size());
  shared.rescore(pairs, found, execution);
  for (std::size_t i = 0; i < pairs.size(); ++i) scores(pairs[i].enroll - first, pairs[i].test) = found[i];
}

}  // namespace

void ScoreWriter::write_header(std::initializer_list<std::string_view> keys, bool with_labels) {
  if (std::exchange(started_, true) || format_.delimiter == ' ') return;
  std::string header;
  for (const std::string_view key : keys) (header += key) += format_.delimiter;
  header += format_.heading;
  if (with_labels) (header += format_.delimiter) += "target";
  output_.write(header + '\n');
}

void ScoreWriter::write_all_pairs(NamedSets enroll, NamedSets test, const Execution& execution,
                                  SharedRows* shared) {
  // Some tens of megabytes of text, in tasks of about a millisecond.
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
    if (shared) rescore_band(*shared, first, scores, execution);
    outputs.resize(tile_count(scores.size(), kScoresInTask));
    for_each_tile(execution, scores.size(), kScoresInTask, [&](Index begin, Index count, int) {
      std::string& out = outputs[begin / kScoresInTask];
      out.clear();
      const ScoreEndings endings(std::span(scores.data() + begin, count), precision, format_);
      for (Index at = begin; at < begin + count; ++at) {
        if (shared && std::isnan(scores.data()[at])) continue;
        out.append(rows[first + at / columns.size()])
            .append(1, format_.delimiter)
            .append(columns[at % columns.size()]);
        endings.append(out, at - begin);
      }
    });
    for (const std::string& output : outputs) output_.write(output);
    poll(execution, {"Scoring", first + scores.rows(), rows.size()});
  }
}

void ScoreWriter::write_scores(const LabelledScores& trials, std::span<const double> scores,
                               const Execution& execution, bool with_labels) {
  constexpr std::size_t kBytesAtOnce = std::size_t{1} << 20;
  if (trials.sides.rows() != std::ssize(scores))
    fail("there are ", scores.size(), " scores for the keys of ", trials.sides.rows(), " trials");
  if (with_labels && trials.is_target.size() != std::ssize(scores)) fail("the trials have no labels");
  const Keys cells = cells_of(trials.keys, format_);
  write_header({"enroll", "test"}, with_labels);
  std::string out;
  for (Index i = 0; i < std::ssize(scores); ++i) {
    if (std::isnan(scores[i])) continue;
    out.append(cells[trials.sides(i, 0)]).append(1, format_.delimiter).append(cells[trials.sides(i, 1)]);
    append_score(out, scores[i], Precision::float64, format_);
    if (with_labels) {
      out.back() = format_.delimiter;
      out += trials.is_target[i] ? "target\n" : "nontarget\n";
    }
    if (out.size() < kBytesAtOnce) continue;
    output_.write(out);
    out.clear();
    poll(execution, {"Writing scores", i, std::ssize(scores)});
  }
  output_.write(out);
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
      std::string_view label = is_table ? "" : kUnknownMatch;
      if (match >= 0) label = labels[match];
      if (label.starts_with('\0')) label.remove_prefix(1);  // Python marks a label that is a number.
      require_one_word(label, format_);
      append_key(out, probes[i], format_);
      if (is_table) (out += format_.delimiter) += std::to_string(j + 1);
      append_key(out += format_.delimiter, label, format_);
      append_score(out, matches.scores(i, j), precision, format_);
    }
  }
  output_.write(out);
}

}  // namespace lingauss
