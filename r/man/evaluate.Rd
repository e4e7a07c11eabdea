\name{evaluate}
\alias{evaluate}
\alias{confint.lingauss_evaluation}
\alias{plot.lingauss_evaluation}
\alias{print.lingauss_evaluation}
\alias{summary.lingauss_evaluation}
\title{Error rates and costs of likelihood ratios}
\description{Gives the EER, Cllr and detection costs of scored trials, with DET and Tippett plots.}
\usage{
evaluate(scores, is_target, p_target = 0.01, c_miss = 1, c_fa = 1, groups = NULL,
  higher_is_same = TRUE)
\method{confint}{lingauss_evaluation}(object, parm, level = 0.95, ...)
\method{plot}{lingauss_evaluation}(x, type = c("det", "tippett"), ...)
}
\arguments{
  \item{scores}{A vector or matrix of natural-log likelihood ratios.}
  \item{is_target}{For each score, whether its two sides have one source.}
  \item{p_target, c_miss, c_fa}{The prior and the two costs of the detection cost.}
  \item{groups}{A matrix or data frame of two columns: the source on each side of each trial. \code{confint} needs it,
    since it resamples sources.}
  \item{higher_is_same}{\code{FALSE} for distances. Scores that clearly run the other way are refused. The figures that need
    likelihood ratios, and the Tippett plot, then take the negated distances for those.}
  \item{object, x}{From \code{evaluate}.}
  \item{parm, level}{The figures' names, and the confidence level.}
  \item{type}{The kind of plot.}
  \item{...}{Graphical parameters.}
}
\value{
A list.
  \item{eer}{The equal error rate on the ROC's convex hull, as a fraction.}
  \item{min_dcf, act_dcf}{The normalised detection cost at the best threshold, and at the one that Bayes' rule gives.}
  \item{cllr, min_cllr}{The cost of the ratios in bits, as they are and after the best monotone map. 1 is useless.}
  \item{bounds}{The empirical lower and upper bounds (ELUB), as natural logarithms.}
  \item{misleading}{The shares of the targets below 0 and of the non-targets above it.}
  \item{roc}{A data frame of each \code{threshold}, with its \code{miss} and \code{false_alarm} rates.}
}
\examples{
is_target <- rep(c(TRUE, FALSE), 500)
found <- evaluate(rnorm(1000, ifelse(is_target, 4.5, -4.5), 3), is_target)
found
plot(found, "tippett")
}
