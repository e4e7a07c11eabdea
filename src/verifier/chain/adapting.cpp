#include <cmath>

#include "base/checks.h"
#include "identity/fit/adaptation.h"
#include "identity/fit/domain_change.h"
#include "identity/fit/row_record.h"
#include "identity/sets/diagonal_form.h"
#include "linalg/products.h"
#include "lingauss/verifier.h"
#include "table/column_moments.h"
#include "table/row_sample.h"
#include "verifier/chain/population.h"
#include "verifier/chain/stages.h"

namespace lingauss {
namespace {

constexpr double kKaldiWithinShare = 0.3;
constexpr double kKaldiBetweenShare = 0.7;

/// The place of a tuned chain's centring, where softening or another stage follows it. Those work about the
/// centre, so it must move to a new domain too. An imported chain adapts as its own program would.
std::optional<std::size_t> own_centring(const Verifier::Chain& chain) {
  const auto is_imported = [](const Stage& stage) { return std::holds_alternative<AffineMap>(stage); };
  if (chain.pooling == Pooling::before_stages || std::ranges::any_of(chain.stages, is_imported))
    return std::nullopt;
  const std::size_t place = !chain.stages.empty() && std::holds_alternative<LogWarp>(chain.stages[0]) ? 1 : 0;
  const auto* scaling =
      place < chain.stages.size() ? std::get_if<ColumnScaling>(&chain.stages[place]) : nullptr;
  if (scaling && (scaling->soften || place + 1 < chain.stages.size())) return place;
  return std::nullopt;
}

/// The means of the columns after some stages that keep their number.
class StagedMeans : public Pass {
 public:
  StagedMeans(std::span<const Stage> stages, Index columns) : stages_(stages), columns_(columns) {}

  [[nodiscard]] std::string_view kind() const override { return "staged means"; }
  void add(const Block& block, const Execution& execution) override {
    constexpr Index kTile = 4096;
    require_columns(block.rows, columns_);
    if (stages_.empty()) return moments_.add(block, execution);
    for (Index first = 0; first < block.rows.rows(); first += kTile) {
      const Rows some = block.rows.slice(first, std::min(kTile, block.rows.rows() - first));
      const Matrix staged = staged_rows(stages_, some, block.first_row + first);
      moments_.add({.rows = staged, .first_row = block.first_row + first}, execution);
    }
  }
  void merge(const Pass& other) override { moments_.merge(dynamic_cast<const StagedMeans&>(other).moments_); }
  void exchange(Wire& /*wire*/) override {
    fail("adaptation reads rows in memory or from a stream, not remote ones");
  }

  /// A column with nothing observed keeps its `centre`.
  Vector take(const Vector& centre) {
    const ColumnMoments columns = moments_.take();
    if (columns.means.size() == 0) return centre;
    return (columns.counts.array() > 0).select(columns.origins + columns.means, centre);
  }

 private:
  std::span<const Stage> stages_;
  Index columns_;
  ColumnMomentsPass moments_{0};
};

/// Some of the rows in which anything was observed.
Matrix sample_of_domain(const Dataset& data, const Execution& execution) {
  // Each is compared with every other. Of 100,000 identities, this many still hold 80 pairs of one.
  constexpr Index kRows = 4096;
  constexpr Index kLeastRows = 1024;
  constexpr Index kMostCells = 16'000'000;
  RowSamplePass pass({.least_rows = kLeastRows, .most_rows = kRows, .most_cells = kMostCells}, 0);
  data.run(pass, execution);
  const Matrix rows = pass.take().values;
  std::vector<Index> observed;
  for (Index i = 0; i < rows.rows(); ++i) {
    if (!rows.row(i).array().isNaN().all()) observed.push_back(i);
  }
  return rows(observed, Eigen::all);
}

/// The rows' mean square length where the stages scale that, over the training rows'. 1 where it is not
/// known.
double compression_of(std::span<const Stage> stages, const Matrix& rows) {
  for (std::size_t k = 0; k < stages.size(); ++k) {
    const auto* scaling = std::get_if<LengthScaling>(&stages[k]);
    if (!scaling || !(scaling->column_energy.sum() > 0)) continue;
    const Eigen::ArrayXXd squares = staged_rows(stages.first(k), rows, 0).array().square();
    const auto observed = static_cast<double>(squares.size() - squares.isNaN().count());
    return squares.isNaN().select(0.0, squares).sum() / observed / scaling->column_energy.mean();
  }
  return 1;
}

/// `moved` is `old` with the mean of the rows that `sample` is from. It keeps what they show of that move,
/// and gets the variance of any new channel.
void keep_what_is_shown(const Verifier& old, const Matrix& sample, Verifier::Chain& moved,
                        const Execution& execution) {
  const Index size = old.model().directions();
  // The old model with the new mean, so that both have the same coordinates.
  DiagonalForm form = diagonal_form_of(old.model());
  form.origin = moved.model.parameters().mean;
  const Vector& residuals = old.model().parameters().residual_deviations;
  JointBayesian::Parameters parameters = old.model().parameters();
  parameters.mean = form.origin;
  moved.model = JointBayesian(std::move(parameters));
  const DomainChange change = measure_domain_change(
      Verifier(moved).transform(sample, execution), compression_of(moved.stages, sample),
      old.transform(sample, execution).colwise().mean(), form.psi, old.calibration().tangent(), execution);

  const auto take_back = [&](Vector& now, const Vector& before) {
    now += (1 - change.mean_share) * (before - now);
  };
  take_back(form.origin, old.model().parameters().mean);
  if (const auto place = own_centring(moved))
    take_back(std::get<ColumnScaling>(moved.stages[*place]).centre,
              std::get<ColumnScaling>(old.chain().stages[*place]).centre);
  if (change.extra_within.size() > 0) {
    form = form.then(diagonalize(Vector::Zero(size), form.psi.asDiagonal(),
                                 Matrix::Identity(size, size) + change.extra_within, execution),
                     execution);
  }
  moved.model = to_model(std::move(form), residuals);
}

/// Gives an adapted chain the old one's knowledge of ordinary rows, moved to those that the screen saw.
void move_record(const Verifier::Chain& old, const ScreenReport& screen, Verifier::Chain& adapted) {
  if (old.population)
    adapted.population = std::make_shared<const Population>(old.population->moved_to(screen.columns));
  RowRecord record = old.model.record();
  if (record.least_length > 0) {
    const RowRecord seen = record_of(screen);
    record.least_length = seen.least_length;
    record.most_length = seen.most_length;
  }
  if (adapted.stages.empty())
    record.far_deviations = std::max(record.far_deviations, far_deviations_of(adapted.model, screen));
  adapted.model = adapted.model.with_record(record);
}

}  // namespace

Verifier Verifier::adapt(const Dataset& data, const AdaptationOptions& options,
                         const Execution& execution) const {
  const bool is_kaldis = options.within_share || options.between_share;
  const double within_share = options.within_share.value_or(is_kaldis ? kKaldiWithinShare : 0);
  const double between_share = options.between_share.value_or(is_kaldis ? kKaldiBetweenShare : 0);
  if (!(within_share >= 0 && between_share >= 0)) fail("an adaptation's shares cannot be negative");
  Chain adapted = chain();
  // These were the old domain's.
  adapted.held_out.reset();
  adapted.calibration = calibration().without_validation();
  if (const auto place = own_centring(adapted)) {
    StagedMeans means(std::span(chain().stages).first(*place), columns());
    data.run(means, execution);
    Vector& centre = std::get<ColumnScaling>(adapted.stages[*place]).centre;
    centre = means.take(centre);
  }
  DomainMoments moments(model(), [&](const Block& block) {
    require_columns(block.rows, columns());
    return staged_rows(adapted.stages, block.rows, block.first_row);
  });
  ScreenedPass screened(moments);
  data.run(screened, execution);
  adapted.model = moments.adapted(within_share, between_share);
  if (!is_kaldis) {
    const Matrix sample = sample_of_domain(data, execution);
    if (sample.rows() < 2) fail("adaptation needs more rows in which something is observed");
    keep_what_is_shown(*this, sample, adapted, execution);
  }
  move_record(chain(), screened.screen().report(data, {}), adapted);
  return Verifier(std::move(adapted));
}

}  // namespace lingauss
