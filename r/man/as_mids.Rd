\name{as_mids}
\alias{as_mids}
\title{Multiple imputation for mice}
\description{
Draws completed copies of a table, and hands them to the package \pkg{mice}, whose \code{with}, \code{pool},
\code{complete} and plots then work on them.
}
\usage{
as_mids(imputer, data, m = 20, seed = NULL, below = NULL, above = NULL)
}
\arguments{
  \item{imputer}{A model from \code{\link{fit_imputer}}, or another model of a table.}
  \item{data}{A table with missing values. Its text becomes factors.}
  \item{m}{The number of copies.}
  \item{seed}{As in \code{\link[stats]{simulate}}. Without it, the draws follow \code{\link{set.seed}}.}
  \item{below, above}{\gapLimits{}}
}
\value{An object of class \code{mids}.}
\examples{
if (requireNamespace("mice", quietly = TRUE)) {
  copies <- as_mids(fit_imputer(airquality, n_threads = 1), airquality, m = 5, seed = 1)
  summary(mice::pool(with(copies, lm(Ozone ~ Wind + Temp))), conf.int = TRUE)
}
}
