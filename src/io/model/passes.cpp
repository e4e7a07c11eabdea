#include "latent/e_step/passes.h"

#include "base/wire.h"
#include "identity/fit/statistics.h"
#include "imputer/tuning/table_pass.h"
#include "lingauss/dataset.h"
#include "mixture/mixture_e_step.h"
#include "table/column_moments.h"
#include "table/screening.h"
#include "table/survey_pass.h"
#include "tuning/folds/folds.h"

namespace lingauss {
namespace {

template <class... Passes>
void make_pass(std::string_view kind, const std::tuple<Passes...>* /*list*/, std::unique_ptr<Pass>& pass) {
  ((kind == Passes::kKind ? void(pass = std::make_unique<Passes>()) : void()), ...);
}

/// Each list is a tuple of passes.
template <class... Lists>
std::unique_ptr<Pass> make_listed_pass(std::string_view kind) {
  std::unique_ptr<Pass> pass;
  (make_pass(kind, static_cast<const Lists*>(nullptr), pass), ...);
  if (!pass) fail("unknown pass '", kind, "'. Every worker must run the same version of lingauss");
  return pass;
}

using SharedPasses = std::tuple<ScreenedPass, ColumnMomentsPass, RowSamplePass, SurveyPass>;
using FillingPasses = std::tuple<MixtureEStep, ImputerTablePass>;
using VerifierPasses = std::tuple<IdentityStatistics, LabelCountPass, SamplePass, FoldPass>;

}  // namespace

std::string pack(Pass& pass) {
  Wire wire;
  std::string kind(pass.kind());
  wire(kind, pass);
  return wire.take();
}

std::unique_ptr<Pass> unpack(std::string_view bytes) {
  Wire wire(bytes);
  std::string kind;
  wire(kind);
  std::unique_ptr<Pass> pass =
      make_listed_pass<SharedPasses, LatentPasses, FillingPasses, VerifierPasses>(kind);
  wire(*pass);
  return pass;
}

}  // namespace lingauss
