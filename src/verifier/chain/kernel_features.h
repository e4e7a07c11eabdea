#pragma once

#include <span>

#include "identity/fit/moments.h"
#include "linalg/decompositions.h"
#include "lingauss/joint_bayesian.h"
#include "lingauss/stages.h"

// Nystrom features of a Gaussian kernel: a row's kernel values with some landmarks, turned into its
// coordinates along orthonormal axes of the landmarks' span in the kernel's space.

namespace lingauss {

/// The leading principal axes of labelled rows, which the kernel measures distances along.
struct PrincipalComponents {
  /// `spectrum` is that of the rows' covariance.
  PrincipalComponents(const Moments& moments, const Spectrum& spectrum, const Execution& execution);

  Vector centre;
  Matrix axes;
  Vector variances;
  /// The part of each variance that lies within identities.
  Vector within;
  /// Of all directions, with those that have no axis.
  double total_variance = 0;
};

/// How much each principal component counts in the kernel's distance. Both halve the whitening, so that the
/// few largest do not decide alone.
enum class KernelMetric : std::uint8_t {
  all_components,
  /// Each also counts by the share of its variance that lies between identities, and only those that count
  /// most are measured.
  discriminant_components,
};

/// `count` features, from at least as many landmarks. Those are drawn from the components' Gaussian. They are
/// saved with the model, so they must not be training rows, nor lie near any but by chance.
KernelFeatures fit_kernel_features(const PrincipalComponents& components, KernelMetric metric, Index count,
                                   std::uint64_t seed, const Execution& execution);

/// Of `rows` with each landmark.
Matrix kernel_values(const KernelFeatures& stage, const Matrix& rows);

/// The columns that the stage appends to `rows`: their kernel values times the weights.
Matrix kernel_features(const KernelFeatures& stage, const Matrix& rows);

/// The stage that ends a chain's stages, if it is of this kind.
const KernelFeatures* last_kernel_features(std::span<const Stage> stages);

/// Those rows, after `stages`, whose gaps have left them without kernel features.
std::vector<Index> rows_without_features(std::span<const Stage> stages, const Matrix& staged);

/// `KernelFeatures::largest_error` for features that have this model. `rows` are some of their training rows.
double harmless_error(const KernelFeatures& stage, const JointBayesian& model, const Matrix& rows);

}  // namespace lingauss
