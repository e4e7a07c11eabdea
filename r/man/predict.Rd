\name{predict.lingauss_latent}
\alias{predict.lingauss_latent}
\alias{predict.lingauss_mixture}
\alias{predict.lingauss_imputer}
\alias{predict.lingauss_scorer}
\alias{predict.lingauss_calibrator}
\title{Scores, intervals, clusters and outliers of rows}
\description{Each row is conditioned on its observed cells, so it may have any missing values.}
\usage{
\method{predict}{lingauss_latent}(object, newdata,
        type = c("scores", "reconstruction", "log_density", "interval", "diagnosis"),
        level = 0.95, ..., below = NULL, above = NULL)
\method{predict}{lingauss_mixture}(object, newdata,
        type = c("cluster", "probabilities", "log_density"), ...)
\method{predict}{lingauss_imputer}(object, newdata, type = c("fill", "interval"),
        level = 0.95, ..., below = NULL, above = NULL)
\method{predict}{lingauss_scorer}(object, newdata, type = c("coordinates", "typicality"), ...)
\method{predict}{lingauss_calibrator}(object, newdata, quality = NULL, bounded = FALSE, ...)
}
\arguments{
  \item{object}{A model: PCA or factor analysis, a mixture, an imputer, a verifier or Joint Bayesian, or a calibrator
    from \code{\link{load_model}}.}
  \item{newdata}{The rows. It is needed, since a model does not keep its training rows. For a calibrator, the scores,
    with a column for each system. Columns are found by name where both they and the model have names.}
  \item{type}{What to give: see below.}
  \item{level}{The probability within an interval.}
  \item{below, above}{\gapLimits{}}
  \item{quality, bounded}{The side information that the calibrator was fitted with, and whether to clip the ratios to
    its bounds.}
  \item{...}{Must be empty.}
}
\value{
By \code{type}:
  \item{scores}{The posterior mean of the components.}
  \item{reconstruction}{The rows that those scores give without noise.}
  \item{log_density}{Of each row's observed cells.}
  \item{interval}{A list of two tables, \code{low} and \code{high}. Both have the value of an observed cell.}
  \item{diagnosis}{A list of each row's Hotelling \code{t2}, squared prediction error \code{spe} and \code{p_value}, and
    \code{cell_scores}: each cell's z, given the rest of its row.}
  \item{cluster, probabilities}{The likeliest cluster, from 1, or the probability of each.}
  \item{fill}{As \code{\link{impute}} gives it.}
  \item{coordinates}{The rows in the basis where the covariance within a source is the identity, and that between
    sources diagonal.}
  \item{typicality}{A p-value for each row: how ordinary it is for the training population.}
A calibrator gives natural-log likelihood ratios.
}
\examples{
model <- fit_ppca(USArrests, 2, standardize = TRUE, n_threads = 1)
head(predict(model, USArrests))
head(sort(predict(model, USArrests, "diagnosis")$p_value))
}
