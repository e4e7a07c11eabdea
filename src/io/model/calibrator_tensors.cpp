#include "base/checks.h"
#include "io/model/model_kinds.h"

namespace lingauss {
namespace {

void calibrator_fields(const auto& field, auto& parameters) {
  field("model.weights", parameters.fusion.weights);
  field("model.offset", parameters.fusion.offset);
  field("model.bounds.low", parameters.bounds.low);
  field("model.bounds.high", parameters.bounds.high);
  field.if_any("model.least_quality", parameters.least_quality);
  field.if_any("model.greatest_quality", parameters.greatest_quality);
}

void put_calibrator(const FieldWriter& field, const Calibrator& model) {
  calibrator_fields(field, model.parameters());
  std::vector<double> centres;
  std::vector<double> widths;
  for (const auto& [centre, width] : model.parameters().curves) {
    centres.push_back(centre);
    widths.push_back(width);
  }
  field("model.curve_centres", centres);
  field("model.curve_widths", widths);
}

Calibrator get_calibrator(const FieldReader& field) {
  Calibrator::Parameters parameters;
  calibrator_fields(field, parameters);
  std::vector<double> centres;
  std::vector<double> widths;
  field("model.curve_centres", centres);
  field("model.curve_widths", widths);
  if (centres.size() != widths.size()) fail("it is damaged: its curves' centres and widths differ in number");
  for (std::size_t j = 0; j < centres.size(); ++j) parameters.curves.push_back({centres[j], widths[j]});
  return Calibrator(std::move(parameters));
}

}  // namespace

ModelKind calibrator_kind() {
  return ModelKind::of("calibrator", "Calibrator", put_calibrator, get_calibrator);
}

}  // namespace lingauss
