#include <nanobind/stl/tuple.h>

#include "bindings.h"
#include "lingauss/cluster_files.h"
#include "lingauss/identity_clustering.h"
#include "lingauss/model_file.h"
#include "lingauss/speaker_names.h"

namespace lingauss {
namespace {

/// Stays in C++, where a list would copy each recording.
struct Recordings {
  std::vector<Recording> all;
};

}  // namespace

void bind_clustering(nb::module_& module) {
  nb::class_<Linkage>(module, "Linkage")
      .def_ro("is_average", &Linkage::is_average)
      .def_ro("correlation", &Linkage::correlation)
      .def_ro("threshold", &Linkage::threshold);
  nb::class_<Clustering>(module, "Clustering")
      .def_prop_ro(
          "labels", [](const Clustering& self) { return to_array(self.labels); }, nb::rv_policy::move);
  module.def(
      "cluster",
      [](const Verifier& verifier, Rows rows, std::optional<Index> clusters, std::optional<double> threshold,
         bool find_strengths, const Execution& execution, Warnings& warnings) {
        return cluster(verifier, rows, {clusters, threshold, find_strengths}, execution, &warnings);
      },
      "verifier"_a, "rows"_a, "clusters"_a.none(), "threshold"_a.none(), "find_strengths"_a, "execution"_a,
      "warnings"_a, ReleaseGil());
  nb::class_<Separation>(module, "Separation")
      .def_ro("silhouette", &Separation::silhouette)
      .def_ro("overlap", &Separation::overlap);
  module.def(
      "cluster_identities",
      [](Rows rows, std::optional<Index> clusters, bool find_strengths, std::uint64_t seed, bool trust_input,
         std::vector<std::string> columns, std::string options, const Execution& execution,
         Warnings& warnings) {
        auto [clustering, fit, separation] = cluster_identities(rows,
                                                                {.clusters = clusters,
                                                                 .find_strengths = find_strengths,
                                                                 .seed = seed,
                                                                 .trust_input = trust_input},
                                                                columns, execution, &warnings);
        ModelFile saved{.model = std::move(fit.model),
                        .summary = std::move(fit.summary),
                        .selection = std::move(fit.selection),
                        .columns = std::move(columns),
                        .options = std::move(options)};
        return std::tuple(std::move(clustering), std::move(saved), separation);
      },
      "rows"_a, "clusters"_a.none(), "find_strengths"_a, "seed"_a, "trust_input"_a, "columns"_a, "options"_a,
      "execution"_a, "warnings"_a, ReleaseGil());
  module.def("write_clusters", write_clusters, ReleaseGil());

  using Count = std::optional<Index>;
  using Setting = std::optional<double>;
  nb::class_<DiarizationOptions>(module, "DiarizationOptions")
      .def(nb::init<Count, Index, Count, Setting, Setting, Setting, Index>(), "speakers"_a.none(),
           "min_speakers"_a, "max_speakers"_a.none(), "acoustic_scale"_a.none(),
           "speaker_regularization"_a.none(), "loop_probability"_a.none(), "directions"_a);
  module.def(
      "diarize",
      [](const Verifier& verifier, Rows rows, const DiarizationOptions& options,
         std::span<const Index> initial, const Execution& execution, Warnings& warnings) {
        return to_array(diarize(verifier, rows, options, initial, execution, &warnings));
      },
      "verifier"_a, "rows"_a, "options"_a, "initial"_a.none(), "execution"_a, "warnings"_a, ReleaseGil());
  module.def("name_speakers", [](const Verifier& verifier, const Gallery& gallery, Rows rows,
                                 std::span<const Index> speakers, const Execution& execution) {
    NamedSpeakers found;
    {
      const nb::gil_scoped_release released;
      found = SpeakerNamer(verifier, gallery).name(rows, speakers, execution);
    }
    return std::pair(to_array(found.labels), to_texts(found.names));
  });

  nb::class_<Recordings>(module, "Recordings")
      .def(
          "__init__",
          [](Recordings* self, ListFile segments, std::optional<ListFile> speaker_counts, bool skip_missing,
             std::optional<Index> channel, const Keys& keys, Warnings& warnings) {
            new (self) Recordings{read_recordings(
                {std::move(segments), std::move(speaker_counts), skip_missing, channel}, keys, warnings)};
          },
          "segments"_a, "speaker_counts"_a.none(), "skip_missing"_a, "channel"_a.none(), "keys"_a,
          "warnings"_a)
      .def(
          "write_diarization",
          [](const Recordings& self, OutputFile& output, const Verifier& verifier, Rows rows,
             const DiarizationOptions& options, const Gallery* gallery, const Execution& execution,
             Warnings& warnings) {
            write_diarization(output, verifier, rows, self.all, options, execution, warnings, gallery);
          },
          "output"_a, "verifier"_a, "rows"_a, "options"_a, "gallery"_a.none(), "execution"_a, "warnings"_a,
          ReleaseGil());
  module.def("extend_keys", [](Keys& keys, const Keys& more) {
    for (Index i = 0; i < more.size(); ++i) keys.push_back(more[i]);
  });
}

}  // namespace lingauss
