\name{impute}
\alias{impute}
\title{Fill a table's missing values}
\description{Fills each gap with its mean, or its likeliest category, given the rest of its row.}
\usage{
impute(model, x, return_std = FALSE, below = NULL, above = NULL)
}
\arguments{
  \item{model}{From \code{\link{fit_imputer}}, \code{\link{fit_ppca}}, \code{\link{fit_bpca}}, \code{\link{fit_fa}} or
    \code{\link{fit_mixture}}.}
  \item{x}{A data frame or a matrix with the model's columns. Any others are left alone.}
  \item{return_std}{Whether to give each cell's standard deviation too.}
  \item{below, above}{\gapLimits{}}
}
\value{
\code{x} with its gaps filled. No observed cell changes, and a column keeps its class and levels, except that integers
with gaps become doubles. With \code{return_std}, a list of that table as \code{values}, and \code{std}, which is 0
where a number was observed and \code{NA} in the columns that the model has no numbers for.
}
\examples{
imputer <- fit_imputer(airquality, n_threads = 1)
filled <- impute(imputer, airquality, return_std = TRUE)
head(filled$values)
head(filled$std)
}
