#include <gtest/gtest.h>

#include "base/parallel.h"
#include "base/random.h"
#include "latent/fit/left_out_rows.h"
#include "linalg/products.h"
#include "lingauss/ppca.h"

namespace lingauss {
namespace {

TEST(HeldOut, LeftOutDistancesAreThoseOfAFitWithoutTheRow) {
  constexpr Index kRows = 14;
  Random random(3);
  Matrix rows = multiply(standard_normal(kRows, 2, random), standard_normal(2, 40, random));
  rows += 0.01 * standard_normal(kRows, 40, random);
  rows.row(5) = rows.row(4);
  const Matrix centred = rows.rowwise() - rows.colwise().mean();
  for (const Index rank : {1, 2, 7}) {
    const PpcaOptions options{.components = rank, .standardize = false, .diagnostics = false};
    const double noise = fit_ppca(rows, options, kSerial).model.noise_variance()[0];
    const Matrix found = left_out_distances(gram(centred.transpose()) / kRows, rank, noise, kSerial);
    for (Index i = 0; i < kRows; ++i) {
      Matrix others = rows.topRows(kRows - 1);
      if (i < kRows - 1) others.row(i) = rows.row(kRows - 1);
      const Diagnosis wanted =
          fit_ppca(others, options, kSerial).model.diagnose(rows.middleRows(i, 1), kSerial);
      EXPECT_NEAR(found(i, 0) / wanted.t2[0], 1, 1e-5) << rank << " " << i;
      EXPECT_NEAR(found(i, 1) / wanted.spe[0], 1, 1e-5) << rank << " " << i;
    }
  }
}

TEST(HeldOut, LeftOutDistancesOfManyRowsNeedOnlyTheLeadingAxes) {
  constexpr Index kRows = 160;
  constexpr Index kColumns = 900;
  Random random(4);
  Matrix rows = multiply(standard_normal(kRows, 3, random), standard_normal(3, kColumns, random)) +
                standard_normal(kRows, kColumns, random);
  rows.row(1) += 2 * standard_normal(1, kColumns, random);
  const Matrix centred = rows.rowwise() - rows.colwise().mean();
  // Below the data's rank, at it with the wild row's axis, and among the noise.
  for (const Index rank : {2, 4, 12}) {
    const PpcaOptions options{.components = rank, .standardize = false, .diagnostics = false};
    const double noise = fit_ppca(rows, options, kSerial).model.noise_variance()[0];
    const Matrix found = left_out_distances(gram(centred.transpose()) / kRows, rank, noise, kSerial);
    for (const Index i : {0, 1, 77}) {
      Matrix others = rows.topRows(kRows - 1);
      others.row(i) = rows.row(kRows - 1);
      const Diagnosis wanted =
          fit_ppca(others, options, kSerial).model.diagnose(rows.middleRows(i, 1), kSerial);
      // From row to row, T^2 varies by 2 or more, and the residual by 5%.
      EXPECT_NEAR(found(i, 0), wanted.t2[0], 0.1) << rank << " " << i;
      EXPECT_NEAR(found(i, 1) / wanted.spe[0], 1, 1e-3) << rank << " " << i;
    }
  }
}

}  // namespace
}  // namespace lingauss
