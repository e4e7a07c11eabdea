\name{fit_ppca}
\alias{fit_ppca}
\alias{fit_bpca}
\alias{fit_fa}
\title{PCA and factor analysis with missing values}
\description{
A row is \code{mean + loadings \%*\% z + noise}, where \code{z} is standard normal. \code{fit_ppca} is probabilistic PCA,
with one noise variance, and \code{fit_fa} is factor analysis, with one for each column. Both maximise the likelihood of
the observed cells. \code{fit_bpca} is Bayesian PCA, which drops the components that the data do not support.
}
\usage{
fit_ppca(x, n_components = "auto", ..., below = NULL, above = NULL)
fit_bpca(x, ..., below = NULL, above = NULL)
fit_fa(x, n_components = "auto", ..., below = NULL, above = NULL)
}
\arguments{
  \item{x}{\numericTable{}}
  \item{n_components}{The number of components or factors, or \code{"auto"} to choose it.}
  \item{...}{\namedOptions{}}
  \item{below, above}{\gapLimits{}}
}
\section{Options of fit_ppca}{\optionsPPCA{}}
\section{Options of fit_bpca}{\optionsBayesianPCA{}}
\section{Options of fit_fa}{\optionsFactorAnalysis{}}
\value{
A model, with these among its elements.
  \item{mean, loadings, noise_variance}{A value or a row for each column, in the data's own units.}
  \item{n_components}{The number that was given or chosen.}
  \item{components}{A row for each: orthonormal axes for PCA, and the loadings for factor analysis.}
  \item{explained_variance, explained_variance_ratio}{Of each component, in the data's own units.}
  \item{standardized}{Whether the fit scaled each column to variance 1.}
  \item{standardized_loadings, communalities, variance_shares}{As a paper reports them, and \code{summary} shows them.}
  \item{eigenvalues}{Of the table's covariance, or of its correlations if it was standardised.}
  \item{fit_statistics}{Of a factor analysis: \code{chi_square}, \code{df}, \code{p_value}, \code{rmsea}, \code{tli} and \code{kmo}.}
  \item{deviation_scale}{How much the gaps' deviations are widened, for intervals to hold on held-out cells.}
  \item{factor_correlations}{The identity matrix, unless the rotation is oblique.}
  \item{rank_evidence}{The log evidence of each number of components that was compared, less that of the best.}
  \item{heywood_columns}{The columns whose noise variance is at its floor.}
  \item{log_likelihood, n_iter, converged}{Of the fit.}
}
\seealso{\code{\link[=predict.lingauss_latent]{predict}} for scores and outliers, and \code{\link{impute}}.}
\examples{
air <- airquality[1:4]
model <- fit_ppca(air, 2, standardize = TRUE, n_threads = 1)
summary(model)
head(predict(model, air))
head(impute(model, air))

factors <- fit_fa(mtcars, 2, rotation = "varimax", n_threads = 1)
factors$loadings
BIC(factors)

fit_fa(ability.cov$cov, 2, n_observations = ability.cov$n.obs, n_threads = 1)$fit_statistics
}
