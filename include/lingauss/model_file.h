#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "lingauss/calibrator.h"
#include "lingauss/gallery.h"
#include "lingauss/imputer.h"
#include "lingauss/low_rank_gaussian.h"
#include "lingauss/mixture.h"
#include "lingauss/table_schema.h"
#include "lingauss/tuning.h"

// Models and galleries are safetensors files with a format version and a checksum. A file is replaced whole
// or not at all, and loading one runs no code.

namespace lingauss {

/// Every kind of model. Later releases add to it, so a visitor should take any type.
using AnyModel = std::variant<JointBayesian, Verifier, LowRankGaussian, Mixture, Imputer, Calibrator>;

/// A model of any kind, with what is known of how it was made.
struct ModelFile {
  AnyModel model;
  FitSummary summary = {};
  /// Of a tuned verifier.
  std::optional<Selection> selection = std::nullopt;
  /// The columns' names, if they had any.
  std::vector<std::string> columns = {};
  /// The estimator's parameters, as a JSON object.
  std::string options = "{}";
  /// The categories' names and the codes for a gap. New rows go through it before the model gets them.
  TableSchema schema = {};

  static ModelFile load(const std::filesystem::path& path);
  void save(const std::filesystem::path& path) const;
  /// The same bytes as the file holds.
  static ModelFile deserialize(std::string_view bytes);
  [[nodiscard]] std::string serialize() const;

  /// The name of the estimator that fits this kind of model, such as "PPCA".
  [[nodiscard]] std::string_view estimator() const;
  /// The model as something that scores trials. Throws for a kind that does not.
  [[nodiscard]] Verifier verifier() const;
};

inline void save_model(const ModelFile& saved, const std::filesystem::path& path) { saved.save(path); }
inline ModelFile load_model(const std::filesystem::path& path) { return ModelFile::load(path); }

/// A gallery's file holds its model too.
struct SavedGallery {
  Gallery gallery;
  std::vector<std::string> columns = {};
};

void save_gallery(const Gallery& gallery, const std::filesystem::path& path,
                  const std::vector<std::string>& columns = {});
/// With `expected`, it scores by that model, which may differ from its own only in its calibration.
SavedGallery load_gallery(const std::filesystem::path& path,
                          const std::optional<Verifier>& expected = std::nullopt);

/// Whether the path is a regular file that starts as a gallery does.
bool is_gallery_file(const std::filesystem::path& path);

}  // namespace lingauss
