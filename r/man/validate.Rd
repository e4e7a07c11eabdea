\name{validate}
\alias{validate}
\title{Measure a method on new sources, from one labelled table}
\description{Deals the sources into folds. Without each fold it fits a model, tuning and calibration included, which
  compares known with questioned sets of that fold's sources.}
\usage{
validate(x, labels, ..., sessions = NULL, enroll_size = NULL, test_size = NULL,
  n_folds = 5, random_state = 0, estimator = c("verifier", "joint_bayesian"))
}
\arguments{
  \item{x, labels, ..., sessions}{As for \code{\link{fit_verifier}}. A source with several sessions has none on both
    sides of a trial.}
  \item{enroll_size, test_size}{The rows in a known and in a questioned set. A side without a size takes about half of
    a source's rows.}
  \item{n_folds}{The number of folds. Each needs two sources with enough rows.}
  \item{random_state}{Deals the folds, and seeds the fits.}
  \item{estimator}{The kind of model.}
}
\value{
What \code{\link{evaluate}} gives, so \code{confint} resamples the sources. It also has each trial's \code{scores},
\code{is_target} and two \code{sources}.
}
\examples{
source <- rep(1:60, each = 4)
x <- 2 * matrix(rnorm(240), 60)[source, ] + rnorm(960)
found <- validate(x, source, enroll_size = 3, test_size = 1, n_threads = 1)
found
confint(found, "cllr")
}
