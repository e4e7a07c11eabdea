#include "compute/column_moments.h"
#include "compute/screening.h"
#include "compute/wire.h"
#include "identity/statistics.h"
#include "latent/covariance_pass.h"
#include "latent/expectation.h"
#include "lingauss/dataset.h"
#include "verifier/folds.h"

namespace lingauss {
namespace {

template <class... Passes>
std::unique_ptr<Pass> make_pass(std::string_view kind) {
  std::unique_ptr<Pass> pass;
  ((kind == Passes::kKind ? void(pass = std::make_unique<Passes>()) : void()), ...);
  if (!pass) fail("unknown pass '", kind, "'. Every worker must run the same version of lingauss");
  return pass;
}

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
      make_pass<IdentityStatistics, LabelCountPass, SamplePass, FoldPass, ScreenedPass, ColumnMomentsPass,
                CovariancePass, WideRowsPass, ExpectationPass>(kind);
  wire(*pass);
  return pass;
}

}  // namespace lingauss
