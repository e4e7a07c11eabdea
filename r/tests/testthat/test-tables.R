test_that("fills, deviations and densities are those of the dense Gaussian", {
  x <- low_rank_table()
  for (model in list(fit_ppca(x, 2), fit_fa(x, 2, rotation = "oblimin"))) {
    covariance <- model$loadings %*% model$factor_correlations %*% t(model$loadings) + diag(model$noise_variance)
    row <- replace(low_rank_table(gaps = 0)[1, ], c(2, 5), NA)
    seen <- !is.na(row)
    centred <- (row - model$mean)[seen]
    gain <- covariance[!seen, seen] %*% solve(covariance[seen, seen])
    filled <- impute(model, row, return_std = TRUE)
    expect_equal(filled$values[1, !seen], model$mean[!seen] + c(gain %*% centred))
    expect_equal(filled$std[1, !seen]^2, diag(covariance[!seen, !seen] - gain %*% covariance[seen, !seen]))
    expect_equal(predict(model, row, "interval", level = 0.9)$high, filled$values + qnorm(0.95) * filled$std)
    expect_equal(predict(model, row, "log_density"), log_normal(centred, covariance[seen, seen]))
    expect_equal(c(logLik(model)), sum(predict(model, x, "log_density")))
    expect_equal(summary(model)$loadings[, "uniqueness"], model$noise_variance / diag(covariance))
  }
})

test_that("complete rows give prcomp's axes and factanal's uniquenesses", {
  x <- low_rank_table(gaps = 0)
  expect_equal(abs(t(fit_ppca(x, 2)$components)), abs(prcomp(x)$rotation[, 1:2]))
  model <- fit_fa(attitude, 2)
  theirs <- factanal(attitude, 2)
  expect_equal(summary(model)$loadings[, "uniqueness"], theirs$uniquenesses, tolerance = 1e-3)
  expect_equal(attr(logLik(model), "df"), 7 + 28 - theirs$dof)
  expect_equal(nobs(model), 30)
})

test_that("columns are matched by name, and names and other columns are kept", {
  x <- low_rank_table()
  model <- fit_bpca(x)
  expect_identical(dimnames(predict(model, x)), list(rownames(x), c("PC1", "PC2")))
  expect_identical(dimnames(predict(model, x, "reconstruction")), dimnames(x))
  frame <- data.frame(note = NA_character_, x[, 6:1])
  expect_equal(impute(model, frame), data.frame(note = NA_character_, impute(model, x)[, 6:1]))
  expect_equal(impute(model, unname(x)), unname(impute(model, x)))
  expect_identical(impute(model, x)[!is.na(x)], x[!is.na(x)])
  expect_identical(dim(impute(model, x[0, ])), c(0L, 6L))
  expect_error(predict(model, x[, -2]), "lacks the model's column 'b'")
  expect_error(predict(model, cbind(x, b = 1)), "several columns are named 'b'")
  expect_error(predict(model, unname(x[, -2])), "5 columns, and the model 6")
  expect_error(predict(model), "newdata is needed")
})

test_that("a diagnosis finds the wrong cell", {
  x <- low_rank_table(gaps = 0)
  model <- fit_ppca(x, 2)
  x["sample7", "c"] <- x["sample7", "c"] + 10
  found <- predict(model, x, "diagnosis")
  expect_named(which.min(found$p_value), "sample7")
  expect_named(which.max(found$cell_scores["sample7", ]), "c")
})

test_that("limits go by column or by cell", {
  x <- low_rank_table(gaps = 0)
  is_low <- x[, "b"] < -1
  x[is_low, "b"] <- NA
  model <- fit_ppca(x, 2, detection_limit = c(b = -1))
  expect_lt(max(impute(model, x)[is_low, "b"]), -1)
  limits <- replace(NA * x, is.na(x), -1)
  expect_equal(fit_ppca(x, 2, below = limits)$mean, model$mean)
  expect_equal(fit_ppca(x, 2, below = c(NA, -1, NA, NA, NA, NA))$mean, model$mean)
  expect_gt(min(impute(fit_ppca(x, 2), x, above = c(b = 0))[is_low, "b"]), 0)
  expect_error(fit_ppca(x, 2, below = 1:2), "one for each of the 6 columns")
  expect_error(fit_ppca(x, 2, below = c(z = 1)), "names 'z'")
})

test_that("a mixture numbers its clusters from 1", {
  x <- low_rank_table() + rep(c(0, 30), c(120, 80))
  model <- fit_mixture(x, n_clusters = 2, n_components = 2)
  expect_identical(unname(predict(model, x)), rep(1:2, c(120, 80)))
  expect_equal(model$weights, c(0.6, 0.4), tolerance = 0.01)
  expect_error(impute(model, x, below = 0), "no limits")
})

test_that("draws follow set.seed, and a given seed leaves the generator alone", {
  x <- low_rank_table()
  model <- fit_ppca(x, 2)
  draw <- function(seed) {
    set.seed(seed)
    as.matrix(simulate(model, 5000))
  }
  expect_identical(draw(1), draw(1))
  expect_false(any(draw(1) == draw(2)))
  expect_equal(cov(draw(1)), tcrossprod(model$loadings) + diag(model$noise_variance), tolerance = 0.1)
  before <- .Random.seed
  tables <- simulate(model, 2, seed = 5, newdata = x)
  expect_identical(.Random.seed, before)
  expect_identical(tables[[1]] == tables[[2]], !is.na(x))
  seed_after <- function(seed) {
    set.seed(seed)
    fit_ppca(x, 2, random_state = NULL)$options$random_state
  }
  expect_identical(seed_after(1), seed_after(1))
  expect_false(seed_after(1) == seed_after(2))
})

test_that("a data.table keeps the keys and indexes that still hold, and shares no column", {
  skip_if_not_installed("data.table")
  x <- data.table::as.data.table(mixed_table()[c("is_large", "text", "size", "count")])
  x$text[1:30] <- NA
  data.table::setkeyv(x, c("is_large", "text"))
  data.table::setindexv(x, list("text", "count"))
  filled <- impute(fit_imputer(x), x)
  expect_false(anyNA(filled))
  expect_identical(data.table::key(filled), "is_large")
  expect_identical(data.table::indices(filled), "count")
  expect_identical(data.table::indices(x), c("text", "count"))
  data.table::set(filled, 1L, "size", 0)
  expect_true(x$size[1] != 0)
})

test_that("labelled columns keep their labels, and their user-missing values are gaps", {
  skip_if_not_installed("haven")
  whole <- mixed_table()
  x <- whole["size"]
  code <- ifelse(whole$is_large, 5L, 1L)
  x$code <- haven::labelled_spss(replace(code, 1:10, 9L), c(small = 1L, large = 5L, refused = 9L), na_values = 9L)
  x$count <- haven::labelled_spss(replace(whole$count, 11:20, 998L), na_range = c(990, 999), label = "Seeds")
  filled <- impute(expect_silent(fit_imputer(x)), x)
  expect_identical(attributes(filled$code), attributes(x$code))
  expect_identical(as.vector(unclass(filled$code)), code)
  expect_identical(attr(filled$count, "label"), "Seeds")
  expect_equal(as.vector(unclass(filled$count)), whole$count, tolerance = 0.1)
  expect_equal(fit_ppca(x, 1, standardize = TRUE)$mean[["count"]], mean(whole$count), tolerance = 0.01)
})

test_that("64-bit integers keep every digit", {
  skip_if_not_installed("bit64")
  whole <- mixed_table()
  x <- whole["size"]
  x$long <- bit64::as.integer64("9007199254740993") + bit64::as.integer64(round(1e6 * whole$size)) * 2L
  x$code <- bit64::as.integer64("9007199254740992") + as.integer(whole$is_large)
  gappy <- x
  gappy$long[1] <- gappy$code[2] <- NA
  filled <- impute(fit_imputer(gappy, categorical = "code"), gappy)
  expect_identical(filled$code, x$code)
  expect_identical(filled$long[-1], x$long[-1])
  expect_lt(abs(as.double(filled$long[1] - x$long[1])), 1e5)
})

test_that("a level that is NA is a category", {
  whole <- mixed_table()
  x <- data.frame(size = whole$size, kind = addNA(factor(ifelse(whole$is_large, "large", NA))))
  gappy <- x
  is.na(gappy$kind) <- 1:20
  expect_identical(impute(fit_imputer(gappy), gappy), x)
})
