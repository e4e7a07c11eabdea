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
\code{summary} gives a model's main tables, and the warnings of its fit. \code{plot} draws the variance of each
component, the means of a mixture, an imputer's held-out errors, or how well each direction tells sources apart.

\code{logLik} is that of the observed training cells, and serves \code{\link{AIC}} and \code{\link{BIC}}. Its degrees of
freedom count every free parameter, also in Bayesian PCA, whose prior makes them fewer in effect. An imputer and a
verifier have none.
}
\usage{
\method{summary}{lingauss_model}(object, ...)
\method{logLik}{lingauss_model}(object, ...)
}
\arguments{
  \item{object}{A model.}
  \item{...}{Not used.}
}
\value{A list of the model and its tables, or an object of class \code{logLik}.}
\examples{
models <- lapply(1:3, function(rank) fit_fa(attitude, rank, n_threads = 1))
sapply(models, BIC)
summary(models[[2]])
plot(models[[2]])
}
