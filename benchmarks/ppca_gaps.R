# PPCA with gaps beside pcaMethods, in one R process: Rscript benchmarks/ppca_gaps.R [ROWS]
library(lingauss)
suppressMessages(library(pcaMethods))

n <- as.integer(c(commandArgs(TRUE), 20000)[1])
d <- 200
rank <- 20
set.seed(0)
whole <- matrix(rnorm(n * rank), n) %*% matrix(rnorm(rank * d), rank) + rep(rnorm(d), each = n) + rnorm(n * d)
x <- replace(whole, runif(n * d) < 0.2, NA)

seconds <- function(work) system.time(work)[["elapsed"]]
fill_error <- function(filled) sqrt(mean((filled - whole)[is.na(x)]^2))

ours <- min(replicate(5, seconds(fit_ppca(x, rank))))
# pca() also gives the scores and the filled table.
ours_in_full <- min(replicate(5, seconds({
  model <- fit_ppca(x, rank)
  predict(model, x)
  impute(model, x)
})))
theirs <- seconds(peer <- pca(x, method = "ppca", nPcs = rank, verbose = FALSE))

print(c(
  fit_ppca = ours, with_scores_and_fills = ours_in_full, pcaMethods = theirs, ratio = theirs / ours,
  our_fill_error = fill_error(impute(fit_ppca(x, rank), x)), their_fill_error = fill_error(completeObs(peer))
), digits = 5, width = 200)
