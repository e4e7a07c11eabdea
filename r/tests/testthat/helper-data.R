options(lingauss.n_threads = 2)

low_rank_table <- function(n = 200, d = 6, gaps = 0.1) {
  set.seed(1)
  x <- matrix(rnorm(2 * n), n) %*% matrix(rnorm(2 * d, 1), 2) + rnorm(n * d, sd = 0.5)
  dimnames(x) <- list(paste0("sample", seq_len(n)), letters[seq_len(d)])
  replace(x, runif(n * d) < gaps, NA)
}

identities <- function(count = 80, each = 4, d = 5) {
  set.seed(2)
  numbers <- rep(seq_len(count), each = each)
  x <- 2 * matrix(rnorm(count * d), count)[numbers, ] + rnorm(count * each * d)
  list(x = `colnames<-`(x, letters[seq_len(d)]), labels = paste0("source", numbers))
}

mixed_table <- function(n = 200) {
  set.seed(3)
  kind <- sample(c("small", "large"), n, TRUE)
  size <- rnorm(n, ifelse(kind == "large", 20, 10))
  data.frame(
    id = sprintf("p%03d", seq_len(n)), day = as.Date("2020-01-01") + seq_len(n),
    kind = factor(kind, c("small", "unseen", "large"), ordered = TRUE), text = toupper(kind), is_large = kind == "large",
    size = size, count = as.integer(round(2 * size + rnorm(n))), row.names = paste0("r", seq_len(n))
  )
}

log_normal <- function(centred, covariance) {
  -(length(centred) * log(2 * pi) + c(determinant(covariance)$modulus) + sum(centred * solve(covariance, centred))) / 2
}
