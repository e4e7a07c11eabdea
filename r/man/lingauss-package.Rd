\name{lingauss-package}
\alias{lingauss-package}
\alias{lingauss}
\docType{package}
\title{Likelihood ratios, and tables with missing values}
\description{
Linear Gaussian models, fitted exactly to data with missing values. A row is a sample, and \code{NA} is a gap.

\tabular{ll}{
  Fill a table's missing values \tab \code{\link{fit_imputer}}, \code{\link{impute}} \cr
  PCA and factor analysis \tab \code{\link{fit_ppca}}, \code{\link{fit_bpca}}, \code{\link{fit_fa}} \cr
  Cluster a table \tab \code{\link{fit_mixture}} \cr
  Do samples have one source? \tab \code{\link{fit_verifier}}, \code{\link{score_matrix}}, \code{\link{explain}} \cr
  Validate likelihood ratios \tab \code{\link{evaluate}} \cr
  Share models with Python \tab \code{\link{save_model}}, \code{\link{load_model}}
}
}
\section{Conventions}{
New rows are matched to a model's columns by name, and other columns are left alone. Where either has no names, they
are matched by position. A plain vector is one row. Results keep the row and column names.

Errors have the class \code{lingauss_error}, and warnings \code{lingauss_warning}. An interrupt stops any call.

A fit gives the same model each time. With \code{random_state = NULL} it draws its seed from R's generator, as
\code{\link[=simulate.lingauss_table_model]{simulate}} always does, so that \code{\link{set.seed}} governs it.

Calls use every core, unless the fit was given \code{n_threads}, or \code{options(lingauss.n_threads = )} or the
variable \env{OMP_NUM_THREADS} is set.
}
\keyword{package}
