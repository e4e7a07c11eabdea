\name{summary.lingauss_model}
\alias{summary.lingauss_model}
\alias{print.lingauss_model}
\alias{print.summary.lingauss_model}
\alias{logLik.lingauss_model}
\alias{nobs.lingauss_model}
\alias{plot.lingauss_latent}
\alias{plot.lingauss_mixture}
\alias{plot.lingauss_imputer}
\alias{plot.lingauss_scorer}
\title{Summaries, likelihoods and plots of models}
\description{
\code{summary} gives a model's main tables, and the warnings of its fit. \code{plot} draws a latent model's
eigenvalues, loadings or scores, the means of a mixture, an imputer's held-out errors, or how well each direction tells sources apart.

\code{logLik} is that of the observed training cells, and serves \code{\link{AIC}} and \code{\link{BIC}}. Its degrees of
freedom count every free parameter, also in Bayesian PCA, whose prior makes them fewer in effect. An imputer and a
verifier have none.
}
\usage{
\method{summary}{lingauss_model}(object, ...)
\method{logLik}{lingauss_model}(object, ...)
\method{plot}{lingauss_latent}(x, type = c("scree", "loadings", "scores"), newdata, color = NULL, ...)
}
\arguments{
  \item{object, x}{A model.}
  \item{type}{The eigenvalues with the rank; the first loadings, as curves if the columns are wavelengths; or the first
    two scores of \code{newdata}, with the 95\% limit of Hotelling's \eqn{T^2}.}
  \item{newdata}{The rows whose scores are drawn.}
  \item{color}{A group or a number for each of them, or the name of a column of \code{newdata}.}
  \item{...}{For \code{plot}, graphical parameters.}
}
\value{A list of the model and its tables, or an object of class \code{logLik}.}
\examples{
models <- lapply(1:3, function(rank) fit_fa(attitude, rank, n_threads = 1))
sapply(models, BIC)
summary(models[[2]])
plot(models[[2]])
}
