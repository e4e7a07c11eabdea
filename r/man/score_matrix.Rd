\name{score_matrix}
\alias{score_matrix}
\alias{score_pairs}
\title{Log-likelihood ratios that samples have one source}
\description{
\code{score_pairs} scores each row of \code{a} against the same row of \code{b}. \code{score_matrix} scores every set of
\code{enroll} against every set of \code{test}. Missing values are integrated out.
}
\usage{
score_pairs(model, a, b, bounded = FALSE)
score_matrix(model, enroll, test, enroll_labels = NULL, test_labels = NULL,
             enroll_counts = NULL, cohort = NULL, cohort_nearest = 300,
             enroll_sessions = NULL, test_sessions = NULL, bounded = FALSE)
}
\arguments{
  \item{model}{From \code{\link{fit_verifier}} or \code{\link{fit_joint_bayesian}}.}
  \item{a, b, enroll, test}{\numericTable{}}
  \item{bounded}{Whether to clip the scores to the verifier's \code{bounds}.}
  \item{enroll_labels, test_labels}{Rows that share a label are one set, and sets come in order of first appearance.
    Without labels, each row is a set.}
  \item{enroll_counts}{How many samples each row of \code{enroll} is already the average of.}
  \item{cohort, cohort_nearest}{Rows of other sources. Each score then becomes the mean of its two z-scores among each
    side's \code{cohort_nearest} highest cohort scores, which is no longer a likelihood ratio.}
  \item{enroll_sessions, test_sessions}{Each row's recording session. Without them, a set is taken to be one session.}
}
\value{
Natural logarithms, where higher means the same source: a vector, or a matrix with a row for each enrolled set. They are
named by the labels, or else by the rows' names. Divide by \code{log(10)} for base 10.
}
\examples{
source <- rep(sprintf("window \%d", 1:100), each = 4)
x <- 2 * matrix(rnorm(600), 100)[rep(1:100, each = 4), ] + rnorm(2400)
model <- fit_joint_bayesian(x[-(1:12), ], source[-(1:12)], n_threads = 1)
known <- c(1:3, 5:7, 9:11)
score_matrix(model, x[known, ], x[c(4, 8), ], enroll_labels = source[known])
}
