\name{save_model}
\alias{save_model}
\alias{load_model}
\title{Model files, shared with Python and the command line}
\description{
A model file is in the safetensors format, with a checksum. It is replaced whole or not at all, and loading one runs no
code. Within R, \code{\link{saveRDS}} and \code{\link{save}} keep a model too. Changing a model's elements changes
neither its results nor its file.
}
\usage{
save_model(model, path)
load_model(path)
}
\arguments{
  \item{model}{Any of this package's models.}
  \item{path}{The file's name.}
}
\value{The model, which \code{save_model} gives invisibly.}
\examples{
path <- tempfile(fileext = ".safetensors")
save_model(fit_ppca(iris[1:4], 2, n_threads = 1), path)
load_model(path)
}
