#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include "bindings.h"
#include "lingauss/gallery.h"
#include "lingauss/kaldi.h"
#include "lingauss/labels.h"
#include "lingauss/score_files.h"

namespace lingauss {
namespace {

using Path = std::filesystem::path;

Keys keys_from(const nb::iterable& texts) {
  Keys keys;
  for (const nb::handle text : texts) keys.push_back(nb::cast<std::string_view>(text));
  return keys;
}

Texts texts_of(const Keys& keys) {
  Texts texts;
  for (Index i = 0; i < keys.size(); ++i) texts.append(to_text(keys[i]));
  return texts;
}

void bind_keys(nb::module_& module) {
  nb::class_<Keys>(module, "Keys")
      .def("__init__", [](Keys* self, const nb::iterable& texts) { new (self) Keys(keys_from(texts)); })
      .def_static("numbered",
                  [](Index first, Index count) {
                    Keys keys;
                    for (Index i = 0; i < count; ++i) keys.push_back(std::to_string(first + i));
                    return keys;
                  })
      .def("__len__", &Keys::size)
      .def("__getitem__",
           [](const Keys& self, Index i) {
             if (i < -self.size() || i >= self.size()) throw nb::index_error();
             return to_text(self[i < 0 ? i + self.size() : i]);
           })
      .def("tolist", texts_of);
}

/// A context manager that commits on a clean exit.
template <class Output>
void commit_on_exit(nb::class_<Output>& type) {
  type.def("__enter__", [](nb::handle_t<Output> self) { return self; })
      .def("commit", &Output::commit)
      .def("discard", &Output::discard)
      .def("__exit__", [](Output& self, const nb::args& error) {
        try {
          if (error[0].is_none()) self.commit();
        } catch (...) {
          self.discard();
          throw;
        }
        self.discard();
      });
}

/// Python's handlers run only on its main thread, and only when asked.
void run_signal_handlers() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void bind_streams(nb::module_& module) {
  on_interrupted_io(run_signal_handlers);
  module.def("require_plain_path", require_plain_path);
  module.def("begin_staging", begin_staging);
  module.def("end_staging", end_staging);
  module.def("csv_cell", csv_cell);
  module.def("without_formula_guard", without_formula_guard);

  nb::class_<OutputFile> output(module, "OutputFile");
  output.def(nb::init<const Path&>())
      .def("write",
           [](OutputFile& self, const nb::bytes& bytes) { self.write({bytes.c_str(), bytes.size()}); })
      .def_prop_ro("temporary_path", [](const OutputFile& self) {
        return self.temporary_path().empty() ? std::nullopt : std::optional(self.temporary_path());
      });
  commit_on_exit(output);

  nb::class_<ArchiveWriter> writer(module, "ArchiveWriter");
  writer.def(nb::init<const std::string&>()).def("write", &ArchiveWriter::write, ReleaseGil());
  commit_on_exit(writer);

  nb::class_<ArchiveReader>(module, "ArchiveReader")
      .def(nb::init<const std::string&, bool>())
      .def("__iter__", [](nb::handle_t<ArchiveReader> self) { return self; })
      .def("__next__", [](ArchiveReader& self) {
        std::optional<KeyedRows> block;
        {
          const nb::gil_scoped_release released;
          block = self.next();
        }
        for (const std::string& warning : self.take_warnings()) {
          nb::module_::import_("warnings").attr("warn")(to_text(warning));
        }
        if (!block) throw nb::stop_iteration();
        return std::pair(std::move(block->keys), std::move(block->values));
      });
}

void bind_labels(nb::module_& module) {
  nb::class_<ListFile>(module, "ListFile")
      .def(nb::init<std::string, std::string, int>(), "source"_a, "name"_a, "first_line"_a = 1);
  nb::class_<RowGrouper>(module, "RowGrouper")
      .def(nb::init<>())
      .def_static("by_labels", &RowGrouper::by_labels, ReleaseGil())
      .def_static("by_spk2utt", &RowGrouper::by_spk2utt, ReleaseGil())
      .def("restart", &RowGrouper::restart)
      .def_prop_ro("names", [](const RowGrouper& self) { return self.names().keys(); })
      .def(
          "assign",
          [](RowGrouper& self, const Keys& keys, const Keys* labels) {
            return to_array(self.assign(keys, labels));
          },
          "keys"_a, "labels"_a.none(), ReleaseGil())
      .def("finish", [](const RowGrouper& self, const std::string& data, bool skip) {
        return to_texts(self.finish(data, skip));
      });
  nb::class_<SampleCounts>(module, "SampleCounts")
      .def(nb::init<const ListFile&>())
      .def("of", [](const SampleCounts& self, const Keys& keys) { return to_array(self.of(keys)); });
}

void bind_score_readers(nb::module_& module) {
  nb::enum_<TrialFormat>(module, "TrialFormat")
      .value("kaldi", TrialFormat::kaldi)
      .value("voxceleb", TrialFormat::voxceleb);
  nb::class_<TrialList>(module, "TrialList")
      .def(nb::init<ListFile, std::optional<TrialFormat>, bool, bool, bool>(), "file"_a, "format"_a.none(),
           "kaldi_keys"_a, "skip_missing"_a, "keys_have_spaces"_a = false);
  nb::class_<ScoreFile>(module, "ScoreFile")
      .def(nb::init<ListFile, bool, bool>(), "file"_a, "allow_infinite"_a, "keeps_keys"_a);
  module.def("score_headings", [] { return std::vector(kScoreHeadings.begin(), kScoreHeadings.end()); });
  module.def("starts_as_score_file", starts_as_score_file, ReleaseGil());
  module.def("parse_trial_label", parse_trial_label);
  nb::class_<LabelledScores>(module, "LabelledScores")
      .def_ro("scores", &LabelledScores::scores)
      .def_ro("is_target", &LabelledScores::is_target)
      .def_ro("normalized", &LabelledScores::normalized)
      .def_ro("sides", &LabelledScores::sides)
      .def("name_of",
           [](const LabelledScores& self, Index trial) {
             if (trial < 0 || trial >= self.sides.rows()) throw nb::index_error();
             const Keys& keys = self.keys.keys();
             return to_text(
                 std::string(keys[self.sides(trial, 0)]).append(" ").append(keys[self.sides(trial, 1)]));
           })
      .def_prop_ro("warnings", [](const LabelledScores& self) { return to_texts(self.warnings); });
  module.def("read_labelled_scores", read_labelled_scores, ReleaseGil());
  module.def("read_unlabelled_scores", read_unlabelled_scores, ReleaseGil());
  module.def("read_scores_like", read_scores_like, ReleaseGil());
  module.def("read_scores_of_trials", read_scores_of_trials, ReleaseGil());
  module.def("read_scores_by_same_key", read_scores_by_same_key, ReleaseGil());
}

void bind_shared_rows(nb::module_& module) {
  using Numbers = std::span<const Index>;
  nb::class_<SharedRows>(module, "SharedRows")
      .def(
          "__init__",
          [](SharedRows* self, const Sets& like, Rows rows, Numbers enroll, Numbers enroll_sessions,
             Numbers test, Numbers test_sessions) {
            const auto groups = [](Numbers sets, Numbers sessions) {
              return RowGroups{.sets = {sets.begin(), sets.end()},
                               .sessions = {sessions.begin(), sessions.end()}};
            };
            new (self) SharedRows(like.verifier(), like.precision(), rows, groups(enroll, enroll_sessions),
                                  groups(test, test_sessions));
          },
          "like"_a, "rows"_a, "enroll"_a, "enroll_sessions"_a.none(), "test"_a, "test_sessions"_a.none(),
          nb::keep_alive<1, 3>())
      .def("normalize_against", &SharedRows::normalize_against, nb::keep_alive<1, 2>())
      .def_prop_ro("empty", &SharedRows::empty)
      .def(
          "halves",
          [](const SharedRows& self, const Execution& execution) {
            auto [first, second, sets] = self.halves(execution);
            return std::tuple(std::move(first), std::move(second), std::move(sets));
          },
          ReleaseGil())
      .def("warnings", &SharedRows::warnings);
}

void bind_score_writer(nb::module_& module) {
  nb::class_<ScoreWriter>(module, "ScoreWriter")
      .def(
          "__init__",
          [](ScoreWriter* self, OutputFile& output, char delimiter, std::string heading, double unit) {
            new (self) ScoreWriter(output, {delimiter, std::move(heading), unit});
          },
          nb::keep_alive<1, 2>())
      .def(
          "write_trials",
          [](ScoreWriter& self, const Sets& enroll, const RowGrouper& enroll_names, const Sets& test,
             const RowGrouper& test_names, const TrialList& trials, const Execution& execution,
             SharedRows* shared) {
            std::vector<std::string> warnings;
            {
              const nb::gil_scoped_release released;
              warnings = self.write_trials({enroll, enroll_names.names()}, {test, test_names.names()}, trials,
                                           execution, shared);
            }
            return to_texts(warnings);
          },
          "enroll"_a, "enroll_names"_a, "test"_a, "test_names"_a, "trials"_a, "execution"_a,
          "shared"_a.none())
      .def(
          "write_all_pairs",
          [](ScoreWriter& self, const Sets& enroll, const RowGrouper& enroll_names, const Sets& test,
             const RowGrouper& test_names, const Execution& execution, SharedRows* shared) {
            self.write_all_pairs({enroll, enroll_names.names()}, {test, test_names.names()}, execution,
                                 shared);
          },
          "enroll"_a, "enroll_names"_a, "test"_a, "test_names"_a, "execution"_a, "shared"_a.none(),
          ReleaseGil())
      .def("write_scores", &ScoreWriter::write_scores, "trials"_a, "scores"_a, "execution"_a,
           "with_labels"_a = false, ReleaseGil())
      .def(
          "write_matches",
          [](ScoreWriter& self, const Keys& probes, const Gallery& gallery, const Matches& matches) {
            self.write_matches(probes, gallery.labels(), matches, gallery.sets().precision());
          },
          ReleaseGil());
  module.def(
      "score_labelled_trials",
      [](const Sets& enroll, const RowGrouper& enroll_names, const Sets& test, const RowGrouper& test_names,
         const TrialList& trials, const Execution& execution, SharedRows* shared) {
        return score_labelled_trials({enroll, enroll_names.names()}, {test, test_names.names()}, trials,
                                     execution, shared);
      },
      "enroll"_a, "enroll_names"_a, "test"_a, "test_names"_a, "trials"_a, "execution"_a, "shared"_a.none(),
      ReleaseGil());
  module.def(
      "score_by_same_name",
      [](const Sets& enroll, const RowGrouper& enroll_names, const Sets& test, const RowGrouper& test_names,
         const Execution& execution) {
        return score_by_same_name({enroll, enroll_names.names()}, {test, test_names.names()}, execution);
      },
      ReleaseGil());
  // The sets move into the gallery, and are empty afterwards.
  module.def("gallery_of", [](Sets& sets, const RowGrouper& names) {
    std::vector<std::string> labels;
    labels.reserve(names.names().size());
    for (Index i = 0; i < names.names().size(); ++i) labels.emplace_back(names.names().keys()[i]);
    return Gallery(std::exchange(sets, Sets(sets.verifier(), sets.precision())), std::move(labels));
  });
}

}  // namespace

void bind_files(nb::module_& module) {
  bind_keys(module);
  bind_streams(module);
  bind_labels(module);
  bind_score_readers(module);
  bind_shared_rows(module);
  bind_score_writer(module);
}

}  // namespace lingauss
