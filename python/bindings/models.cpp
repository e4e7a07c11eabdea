#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include "bindings.h"
#include "lingauss/kaldi.h"
#include "lingauss/model_file.h"
#include "lingauss/pyannote.h"

namespace lingauss {
namespace {

void bind_saved_model(nb::module_& module) {
  nb::class_<ModelFile>(module, "SavedModel")
      .def(
          "__init__",
          [](ModelFile* self, AnyModel model, std::optional<FitSummary> summary,
             std::optional<Selection> selection, std::vector<std::string> columns, std::string options) {
            new (self) ModelFile{std::move(model), std::move(summary).value_or(FitSummary()),
                                 std::move(selection), std::move(columns), std::move(options)};
          },
          "model"_a, "summary"_a = nb::none(), "selection"_a = nb::none(), "columns"_a = nb::list(),
          "options"_a = "{}")
      .def_prop_ro("estimator", &ModelFile::estimator)
      .def_ro("model", &ModelFile::model)
      .def_ro("summary", &ModelFile::summary)
      .def_prop_ro("selection", [](const ModelFile& self) { return self.selection; })
      .def_ro("columns", &ModelFile::columns)
      .def_ro("options", &ModelFile::options)
      .def_rw("schema", &ModelFile::schema)
      .def("keep_filled_categories",
           [](ModelFile& self) {
             self.model = keep_filled_categories(std::get<Imputer>(self.model), self.schema);
           })
      .def("verifier", &ModelFile::verifier)
      .def("save", &ModelFile::save, ReleaseGil())
      .def("__getstate__",
           [](const ModelFile& self) {
             const std::string bytes = self.serialize();
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("__setstate__", [](ModelFile* self, const nb::bytes& bytes) {
        new (self) ModelFile(ModelFile::deserialize({bytes.c_str(), bytes.size()}));
      });
  module.def("load_model", &ModelFile::load, ReleaseGil());
  module.def("save_gallery", save_gallery, ReleaseGil());
  module.def("is_gallery_file", is_gallery_file);
  module.def(
      "load_gallery",
      [](const std::filesystem::path& path, const Verifier* expected) {
        auto [gallery, columns] = load_gallery(path, expected ? std::optional(*expected) : std::nullopt);
        return std::pair(std::move(gallery), std::move(columns));
      },
      "path"_a, "expected"_a.none(), ReleaseGil());
}

void bind_foreign_models(nb::module_& module) {
  using Path = std::filesystem::path;
  module.def(
      "import_kaldi",
      [](Path plda, std::optional<Path> mean, std::optional<Path> transform, Rescaling normalization,
         std::optional<Index> columns) {
        return import_kaldi({std::move(plda), std::move(mean), std::move(transform), normalization, columns});
      },
      "plda"_a, "mean"_a.none(), "transform"_a.none(), "normalization"_a, "columns"_a.none());
  module.def("export_kaldi", export_kaldi, ReleaseGil());

  nb::class_<PyannoteArrays>(module, "PyannoteArrays")
      .def(nb::init<>())
      .def_rw("mean1", &PyannoteArrays::mean1)
      .def_rw("lda", &PyannoteArrays::lda)
      .def_rw("mean2", &PyannoteArrays::mean2)
      .def_rw("mu", &PyannoteArrays::mu)
      .def_rw("tr", &PyannoteArrays::tr)
      .def_rw("psi", &PyannoteArrays::psi);
  module.def("import_pyannote", import_pyannote);
  module.def("export_pyannote", [](const Verifier& verifier) {
    auto [arrays, notes] = export_pyannote(verifier);
    return std::pair(std::move(arrays), std::move(notes));
  });
}

}  // namespace

void bind_models(nb::module_& module) {
  bind_saved_model(module);
  bind_foreign_models(module);
}

}  // namespace lingauss
