\name{fit_imputer}
\alias{fit_imputer}
\title{Fit an imputer to a table with missing values}
\description{
Fits an average of Gaussian mixtures and boosted trees, which it tunes on held-out cells. \code{\link{impute}} then fills this table or
another.
}
\usage{
fit_imputer(x, ..., below = NULL, above = NULL)
}
\arguments{
  \item{x}{A data frame or a numeric matrix. Factors, text and logical columns are categories, which predict the other
    columns and are filled too. An ordered factor is taken in its order. Dates, identifiers and free text pass through. \code{NA} and blank text are missing.}
  \item{...}{\namedOptions{}}
  \item{below, above}{\gapLimits{}}
}
\section{Options}{\optionsImputer{}}
\value{
A model. Its \code{selection} has the \code{members} that are averaged, and how they did on held-out cells:
\code{error} is the root mean square in units of each column's deviation, beside the column means' \code{mean_error},
and \code{category_error} is the share that was wrong, beside the commonest category's \code{mode_error}.
\code{column_errors} has such a pair for each column, which \code{plot} draws.
}
\seealso{
\code{\link[=predict.lingauss_imputer]{predict}} for intervals, and
\code{\link[=simulate.lingauss_table_model]{simulate}} or \code{\link{as_mids}} for multiple imputation.
}
\examples{
flowers <- iris
flowers$Petal.Length[c(1, 101)] <- NA
flowers$Species[c(2, 102)] <- NA
imputer <- fit_imputer(flowers, n_threads = 1)
imputer
impute(imputer, flowers)[c(1, 2, 101, 102), ]
}
