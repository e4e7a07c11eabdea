#include <cmath>
#include <deque>

#include "io/foreign/exporting.h"
#include "io/foreign/kaldi_objects.h"
#include "lingauss/files.h"
#include "lingauss/kaldi.h"

namespace lingauss {
namespace {

Vector as_vector(const KaldiObject& object) {
  if (object.rows != 1) fail("a vector is due, not a matrix of ", object.rows, " rows");
  return object.to_matrix().transpose();
}

template <class Read>
auto read_kaldi_file(const std::filesystem::path& path, const Read& read) {
  Input input = Input::file(path);
  KaldiParser parser;
  return at_place(input.name(), [&] { return read(parser, input); });
}

JointBayesian read_plda(KaldiParser& parser, Input& input) {
  const bool binary = KaldiParser::take_binary_marker(input);
  if (KaldiParser::take_word(input) != "<Plda>")
    fail("it is not Kaldi's PLDA model, which starts with <Plda>");
  const Vector mean = as_vector(parser.take_object(input, binary));
  const Matrix transform = parser.take_object(input, binary).to_matrix();
  const Vector psi = as_vector(parser.take_object(input, binary));
  if (KaldiParser::take_word(input) != "</Plda>")
    fail("it is damaged or cut off: it does not end with </Plda>");
  return JointBayesian::from_projection(mean, transform.transpose(), psi);
}

AffineMap read_transform(const std::filesystem::path& path, std::optional<Index> columns, Index outputs) {
  return read_kaldi_file(path, [&](KaldiParser& parser, Input& input) {
    const Matrix matrix = parser.take_object(input).to_matrix();
    const Index width = matrix.cols();
    if (!matrix.allFinite()) fail("it holds a value that is not finite");
    if (matrix.rows() != outputs)
      fail("it gives ", matrix.rows(), " values, but the PLDA model takes ", outputs);
    const Index inputs = columns.value_or(width % 2 == 1 && width != outputs ? width - 1 : width);
    if (inputs < 1 || (width != inputs && width != inputs + 1)) {
      fail("it has ", width, " columns, but the mean and the vectors have ", inputs, " values");
    }
    return AffineMap{matrix.leftCols(inputs).transpose(),
                     width > inputs ? Vector(matrix.col(inputs)) : Vector::Zero(outputs)};
  });
}

Rows as_row(const Vector& vector) { return {vector.data(), 1, vector.size(), vector.size()}; }

/// A chain's stages in the order that Kaldi's recipes have them.
struct KaldiStages {
  const ColumnScaling* scaling = nullptr;
  const AffineMap* map = nullptr;
  const LengthScaling* length = nullptr;

  explicit KaldiStages(std::span<const Stage> stages) {
    const auto take = [&]<class Step>(const Step*& step) {
      if (!stages.empty()) step = std::get_if<Step>(&stages[0]);
      if (step) stages = stages.subspan(1);
    };
    take(scaling);
    take(map);
    take(length);
    if (!stages.empty()) refuse_export("kaldi", "a stage after its first length scaling");
    if (scaling && scaling->soften)
      refuse_export("kaldi",
                    message("its softening of the columns (", mention::option("standardize", "soft"), ")"));
    if (map && !length) refuse_export("kaldi", "a transform with no length scaling after it");
  }

  /// transform.mat, or an empty matrix where the length scaling makes one needless.
  [[nodiscard]] Matrix transform() const {
    if (!map) {
      const bool uniform =
          !scaling || (scaling->scale[0] > 0 && scaling->scale.isConstant(scaling->scale[0], 0));
      return uniform ? Matrix() : Matrix(scaling->scale.asDiagonal());
    }
    Matrix matrix(map->linear.cols(), map->linear.rows() + 1);
    matrix << map->linear.transpose(), map->offset;
    if (scaling) matrix.leftCols(map->linear.rows()) *= scaling->scale.asDiagonal();
    return map->offset.isZero(0) ? Matrix(matrix.leftCols(map->linear.rows())) : matrix;
  }
};

std::string scoring_flags(const Verifier& verifier) {
  const Rescaling mode = verifier.chain().rescaling;
  if (mode == Rescaling::none) return "--normalize-length=false";
  if (mode == Rescaling::weighted)
    refuse_export("kaldi", message("its rescaling (", mention::flag("rescale", true), ")"));
  if (verifier.model().directions() < verifier.model().columns()) {
    refuse_export("kaldi", "its rescaling after a reduction (rescale and n_components)");
  }
  return mode == Rescaling::simple ? "--simple-length-normalization=true" : "its default flags";
}

}  // namespace

Verifier import_kaldi(const KaldiImport& files) {
  Verifier::Chain chain{.model = read_kaldi_file(files.plda, read_plda),
                        .pooling = Pooling::before_stages,
                        .rescaling = files.normalization,
                        .calibration = ScoreCalibration({.may_soften = true})};
  const Index size = chain.model.columns();
  std::optional<Index> columns = files.columns;
  if (files.mean) {
    chain.stages.emplace_back(read_kaldi_file(*files.mean, [&](KaldiParser& parser, Input& input) {
      const Vector mean = as_vector(parser.take_object(input));
      const Index due = files.transform ? columns.value_or(mean.size()) : size;
      if (mean.size() != due) fail("it has ", mean.size(), " values, but the step after it takes ", due);
      if (!mean.allFinite()) fail("it holds a value that is not finite");
      columns = mean.size();
      return ColumnScaling{mean, Vector::Ones(mean.size())};
    }));
  }
  if (files.transform) chain.stages.emplace_back(read_transform(*files.transform, columns, size));
  if (!chain.stages.empty()) chain.stages.emplace_back(LengthScaling{std::sqrt(static_cast<double>(size))});
  return Verifier(std::move(chain));
}

std::vector<std::string> export_kaldi(const Verifier& verifier, const std::filesystem::path& directory) {
  require_plain_path(directory);
  const Verifier::Chain& chain = verifier.chain();
  refuse_nonlinear_stages("kaldi", verifier);
  const KaldiStages stages(chain.stages);
  const std::string flags = scoring_flags(verifier);
  SquareModel model = square_model(chain.model);
  std::string mean_file;
  std::string transform_file;
  if (stages.length) {
    // Kaldi scales to sqrt(d), so any other length is folded into the model.
    const double ratio = stages.length->length / std::sqrt(static_cast<double>(model.mean.size()));
    model.mean /= ratio;
    model.transform *= ratio;
    const Vector centre = stages.scaling ? stages.scaling->centre : Vector::Zero(verifier.columns());
    if (stages.scaling || !stages.map) append_kaldi_text_vector(mean_file, as_row(centre), 0);
    const Matrix transform = stages.transform();
    if (transform.size() > 0) append_kaldi_matrix(transform_file = kBinaryMarker, transform);
  } else if (stages.scaling) {
    // A column with no scale is one that the model does not use, so any scale will do.
    const Vector scale = (stages.scaling->scale.array() == 0).select(1, stages.scaling->scale);
    model.mean = stages.scaling->centre + model.mean.cwiseQuotient(scale);
    model.transform *= scale.asDiagonal();
  }
  std::string plda_file = text(kBinaryMarker, "<Plda> ");
  append_kaldi_vector(plda_file, as_row(model.mean), 0);
  append_kaldi_matrix(plda_file, model.transform);
  append_kaldi_vector(plda_file, as_row(model.psi), 0);
  plda_file += "</Plda> ";

  std::vector<std::string> notes{
      text("Score with ivector-plda-scoring and ", flags,
           stages.length ? ", after ivector-normalize-length." : ", on raw vectors.")};
  note_calibration(chain, notes);
  if (chain.pooling == Pooling::after_stages && (stages.length || chain.rescaling != Rescaling::none)) {
    notes.emplace_back(
        "Kaldi averages an enrolment before scaling it, so only single samples will score alike.");
  }
  std::filesystem::create_directories(directory);
  std::deque<OutputFile> outputs;
  for (const auto& [name, bytes] :
       {std::pair{"plda", &plda_file}, {"mean.vec", &mean_file}, {"transform.mat", &transform_file}}) {
    if (!bytes->empty()) {
      outputs.emplace_back(directory / name).write(*bytes);
      outputs.back().sync();
    } else if (std::filesystem::exists(directory / name)) {
      notes.push_back(text((directory / name).string(), " was there before and is no part of this model."));
    }
  }
  for (OutputFile& output : outputs) output.commit();
  return notes;
}

}  // namespace lingauss
