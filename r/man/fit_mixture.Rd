\name{fit_mixture}
\alias{fit_mixture}
\title{Cluster a table with missing values}
\description{Fits a mixture of probabilistic PCA models or of factor analysers, by EM on the observed cells.}
\usage{
fit_mixture(x, ...)
}
\arguments{
  \item{x}{\numericTable{}}
  \item{...}{\namedOptions{}}
}
\section{Options}{\optionsMixturePPCA{}}
\value{
A model, with \code{weights} in descending order, and \code{clusters}: a list of each one's \code{mean},
\code{loadings} and \code{noise_variance}. \code{plot} draws the means.
}
\seealso{\code{\link[=predict.lingauss_mixture]{predict}}, \code{\link{impute}}}
\examples{
model <- fit_mixture(iris[1:4], n_clusters = 3, n_threads = 1)
table(predict(model, iris), iris$Species)
}
