\name{explain}
\alias{explain}
\alias{print.lingauss_explanation}
\alias{plot.lingauss_explanation}
\title{Explain one likelihood ratio}
\description{Scores two sets of rows, and says why the ratio is what it is and whether it can be relied on.}
\usage{
explain(model, enroll, test, enroll_sessions = NULL, test_sessions = NULL)
}
\arguments{
  \item{model}{From \code{\link{fit_verifier}} or \code{\link{fit_joint_bayesian}}.}
  \item{enroll, test}{The rows of the two sets. A plain vector is one row.}
  \item{enroll_sessions, test_sessions}{Each row's recording session.}
}
\value{
A list, which \code{print} and \code{plot} show. Scores are natural logarithms.
  \item{score, bounded_score}{As \code{\link{score_matrix}} gives them.}
  \item{raw_score, similarity, typicality}{The score before calibration is the second less the third.}
  \item{contributions}{For each column, the score less the score without that column.}
  \item{enroll_homogeneity, test_homogeneity}{P-values that a set has one source. \code{NA} for one row.}
  \item{enroll_p_values, test_p_values}{How ordinary each row is for the training population.}
  \item{cautions}{A sentence for each of those checks that fails, at a p-value under 0.01.}
  \item{groups}{The test rows split into sources. Each group has these figures, and its \code{rows}. There is one
    unless the rows are mixed, and then theirs are the ratios to report.}
}
\examples{
source <- rep(1:100, each = 4)
x <- 2 * matrix(rnorm(400), 100)[source, ] + rnorm(1600)
colnames(x) <- c("Mg", "Al", "Ca", "Fe")
verifier <- fit_verifier(x[-(1:4), ], source[-(1:4)], n_threads = 1)
found <- explain(verifier, x[1:3, ], x[4, ])
found
plot(found)
}
