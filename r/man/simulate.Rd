\name{simulate.lingauss_table_model}
\alias{simulate.lingauss_table_model}
\alias{simulate.lingauss_joint_bayesian}
\title{Multiple imputation, and new rows}
\description{With \code{newdata}, draws that table's missing values. Without it, draws new rows from the model.}
\usage{
\method{simulate}{lingauss_table_model}(object, nsim = 1, seed = NULL, newdata = NULL, ...,
         below = NULL, above = NULL)
\method{simulate}{lingauss_joint_bayesian}(object, nsim = 1, seed = NULL, n_per_identity = 1, ...)
}
\arguments{
  \item{object}{A model of a table, or Joint Bayesian. An imputer needs \code{newdata}.}
  \item{nsim}{The number of completed tables, of new rows, or of new identities.}
  \item{seed}{As in \code{\link[stats]{simulate}}. Without it, the draws follow \code{\link{set.seed}}.}
  \item{newdata}{A table with missing values.}
  \item{below, above}{\gapLimits{}}
  \item{n_per_identity}{The rows of each new identity.}
  \item{...}{Must be empty.}
}
\value{
A list of completed tables, or a data frame of new rows. For Joint Bayesian, its first column is the \code{identity}.
}
\examples{
imputer <- fit_imputer(airquality, n_threads = 1)
tables <- simulate(imputer, 5, seed = 1, newdata = airquality)
sapply(tables, function(table) coef(lm(Ozone ~ Wind + Temp, table)))
}
