\name{fit_verifier}
\alias{fit_verifier}
\alias{fit_joint_bayesian}
\title{Fit a model of whether samples have one source}
\description{
Joint Bayesian, or two-covariance PLDA, takes a sample to be a mean, plus its source's effect, plus a variation of its
own. \code{fit_joint_bayesian} fits that model alone. \code{fit_verifier} adds preprocessing, shrinkage and calibration,
each tuned on held-out sources. On real data it is usually more accurate and far better calibrated.
}
\usage{
fit_verifier(x, labels, ..., sessions = NULL)
fit_joint_bayesian(x, labels, ...)
}
\arguments{
  \item{x}{\numericTable{}}
  \item{labels}{Each row's source, or identity: a factor or any other vector.}
  \item{...}{\namedOptions{}}
  \item{sessions}{Each row's recording session. The fit then learns how much the samples of one session share.}
}
\section{Options of fit_verifier}{\optionsVerifier{}}
\section{Options of fit_joint_bayesian}{\optionsJointBayesian{}}
\value{
A model. Both kinds have \code{between_variances}, the variance between sources over that within them in each of the
model's directions, which \code{plot} draws. Joint Bayesian has \code{mean}, \code{between_covariance} and
\code{within_covariance}. A verifier has these.
  \item{selection}{The \code{choices} that tuning made, with the held-out \code{eer}, \code{cllr} and \code{min_cllr}.}
  \item{suspect_rows}{The training rows whose labels the fit disbelieved, and left out. A model's file keeps only their
  number, \code{selection$n_suspects}.}
  \item{calibration}{The slope and the offset that turn a raw score into a calibrated one.}
  \item{bounds}{The lowest and the highest score that the held-out trials can support.}
  \item{session_correlation}{The share of a source's variation that one session's samples have in common.}
}
\seealso{\code{\link{score_matrix}}, \code{\link{explain}}, \code{\link{evaluate}}}
\examples{
source <- rep(1:100, each = 4)
x <- 2 * matrix(rnorm(600), 100)[source, ] + rnorm(2400)
verifier <- fit_verifier(x, source, n_threads = 1)
summary(verifier)
score_pairs(verifier, x[c(1, 1), ], x[c(2, 5), ])
}
