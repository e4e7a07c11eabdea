test_that("messages count from 1 and spell values as R does", {
  x <- low_rank_table()
  expect_error(fit_ppca(replace(unname(x), cbind(3, 2), Inf)), "row 3 holds infinity in column 2", class = "lingauss_error")
  expect_error(fit_ppca(x, standardize = "yes"), "one of 'auto', TRUE, FALSE")
  x[, 2] <- NA
  colnames(x)[2] <- "row 0 None"
  expect_error(fit_ppca(x), "column 'row 0 None'")
  x <- low_rank_table() %*% diag(c(1e6, 1, 1, 1, 1, 1))
  expect_warning(fit_ppca(x, 1), "column 1 .*`standardize = TRUE`", class = "lingauss_warning")
  expect_warning(fit_ppca(low_rank_table(), 2, max_iter = 1), "before it converged. Allow more")
})

test_that("bad arguments are refused by name", {
  x <- low_rank_table()
  model <- fit_ppca(x, 2)
  expect_error(fit_ppca(x, nPcs = 2), "no option 'nPcs'; the options are n_components, ")
  expect_error(fit_bpca(x, 2), "an option has no name")
  expect_error(fit_ppca(x, 1.5), "n_components is 1.5; it must be a whole number")
  expect_error(fit_ppca(x, NA), "n_components is NA")
  expect_error(fit_ppca(x, n_threads = 0), "n_threads must be")
  expect_error(fit_ppca(iris), "column 'Species' is of class 'factor'")
  expect_error(fit_ppca(as.matrix(iris)), "a matrix of type character")
  expect_error(fit_ppca(x[0, ]), "no rows")
  expect_error(fit_verifier(x, 1:3), "each of the 200 rows")
  expect_error(fit_verifier(x, c(1, NA, 1:198)), "missing in row 2")
  expect_error(score_pairs(model, x, x), "model is a PPCA")
  expect_error(predict(model, x, kind = "scores"), "unused argument 'kind'")
  expect_error(load_model(file.path(tempdir(), "row 0")), "row 0")
})

test_that("an interrupt stops a fit, and leaves the library usable", {
  x <- low_rank_table(20000, 26, 0.3)
  # The fit would take minutes, so the signal finds it running.
  system(sprintf("(sleep 1; kill -INT %d)", Sys.getpid()), wait = FALSE)
  outcome <- tryCatch(
    fit_mixture(x, n_clusters = 50, n_components = 10, tol = 0, max_iter = 1e5),
    interrupt = function(condition) "interrupted"
  )
  expect_identical(outcome, "interrupted")
  expect_identical(fit_ppca(x)$n_components, 2L)
})
