#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include "bindings.h"
#include "io/labels.h"
#include "io/score_writer.h"
#include "io/specifier.h"
#include "io/trials.h"
#include "lingauss/gallery.h"
#include "lingauss/kaldi.h"

namespace lingauss {
namespace {

using Path = std::filesystem::path;

Keys keys_from(const nb::iterable& texts) {
  Keys keys;
  for (const nb::handle text : texts) keys.push_back(nb::cast<std::string_view>(text));
  return keys;
}

nb::list texts_of(const Keys& keys) {
  nb::list texts;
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
  type.def("__enter__", [](nb::handle self) { return nb::borrow(self); })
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

void bind_streams(nb::module_& module) {
  nb::class_<OutputFile> output(module, "OutputFile");
  output.def(nb::init<const Path&>())
      .def("write",
           [](OutputFile& self, const nb::bytes& bytes) { self.write({bytes.c_str(), bytes.size()}); })
      .def_prop_ro("temporary_path", [](const OutputFile& self) {
        return self.temporary_path().empty() ? nb::none()
                                             : nb::object(nb::str(nb::cast(self.temporary_path())));
      });
  commit_on_exit(output);

  nb::class_<ArchiveWriter> writer(module, "ArchiveWriter");
  writer.def(nb::init<const std::string&>()).def("write", &ArchiveWriter::write, ReleaseGil());
  commit_on_exit(writer);

  nb::class_<ArchiveReader>(module, "ArchiveReader")
      .def(nb::init<const std::string&, bool>())
      .def("__iter__", [](nb::handle self) { return nb::borrow(self); })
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

/// A list to read, and what messages call it.
struct ListFile {
  Path path;
  std::string name;

  [[nodiscard]] LineReader lines() const { return LineReader(Input::file(path), name); }
};

void bind_lists(nb::module_& module) {
  nb::class_<ListFile>(module, "ListFile").def(nb::init<Path, std::string>());
  nb::class_<RowGrouper>(module, "RowGrouper")
      .def(nb::init<>())
      .def_static(
          "by_labels", [](const ListFile& file) { return RowGrouper(LabelList::read(file.lines())); },
          ReleaseGil())
      .def_static(
          "by_spk2utt",
          [](const ListFile& file) { return RowGrouper(LabelList::read_spk2utt(file.lines())); },
          ReleaseGil())
      .def("restart", &RowGrouper::restart)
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
      .def_static("read", [](const std::string& source) { return SampleCounts(Specifier(source).open()); })
      .def("of", [](const SampleCounts& self, const Keys& keys) { return to_array(self.of(keys)); });

  const auto unpacked = [](ScoreList::Labelled labelled) {
    return std::tuple(to_array(labelled.scores), std::move(labelled.is_target), to_texts(labelled.notes));
  };
  nb::class_<ScoreList>(module, "ScoreList")
      .def(nb::init<std::string, const Keys&, const Keys&, std::span<const double>, bool>())
      .def_static(
          "read", [](const ListFile& file, bool kaldi_keys) { return ScoreList(file.lines(), kaldi_keys); },
          ReleaseGil())
      .def("label_by_trials",
           [unpacked](const ScoreList& self, const ListFile& trials, bool skip) {
             return unpacked(self.label_by_trials(trials.lines(), skip));
           })
      .def("label_by_keys", [unpacked](const ScoreList& self) { return unpacked(self.label_by_keys()); });
}

void bind_score_writer(nb::module_& module) {
  nb::class_<ScoreWriter>(module, "ScoreWriter")
      .def(
          "__init__",
          [](ScoreWriter* self, OutputFile& output, char delimiter, std::string heading, double unit) {
            new (self) ScoreWriter(output, {delimiter, std::move(heading), unit});
          },
          nb::keep_alive<1, 2>())
      .def("write_trials",
           [](ScoreWriter& self, const Sets& enroll, const RowGrouper& enroll_names, const Sets& test,
              const RowGrouper& test_names, const ListFile& trials, bool kaldi_keys, bool skip,
              const Execution& execution) {
             std::string note;
             {
               const nb::gil_scoped_release released;
               note = self.write_trials({enroll, enroll_names.names()}, {test, test_names.names()},
                                        trials.lines(), kaldi_keys, skip, execution);
             }
             return to_text(note);
           })
      .def(
          "write_all_pairs",
          [](ScoreWriter& self, const Sets& enroll, const RowGrouper& enroll_names, const Sets& test,
             const RowGrouper& test_names, const Execution& execution) {
            self.write_all_pairs({enroll, enroll_names.names()}, {test, test_names.names()}, execution);
          },
          ReleaseGil())
      .def(
          "write_matches",
          [](ScoreWriter& self, const Keys& probes, const Gallery& gallery, const Matches& matches) {
            self.write_matches(probes, gallery.labels(), matches, gallery.sets().precision());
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
  bind_lists(module);
  bind_score_writer(module);
}

}  // namespace lingauss
