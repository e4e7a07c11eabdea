test_that("a data frame comes back with its classes, levels and names", {
  whole <- mixed_table()
  x <- whole
  for (j in seq_along(x)[-1]) x[5 * j + 0:4, j] <- NA
  x$text[20] <- ""
  model <- expect_silent(fit_imputer(x))
  filled <- impute(model, x, return_std = TRUE)
  expect_identical(filled$values[c("id", "day")], x[c("id", "day")])
  expect_identical(filled$values[c("kind", "text", "is_large")], whole[c("kind", "text", "is_large")])
  expect_equal(filled$values[c("size", "count")], whole[c("size", "count")], tolerance = 0.1)
  expect_identical(dimnames(filled$std), dimnames(x))
  expect_identical(filled$std$size > 0, is.na(x$size))
  expect_identical(filled$std$kind, rep(NA_real_, 200))
  ends <- predict(model, x, "interval")
  expect_identical(ends$low$size < ends$high$size, is.na(x$size))
  expect_identical(levels(simulate(model, newdata = x)[[1]]$kind), levels(x$kind))
})

test_that("new rows may have other levels, new categories and empty columns", {
  model <- fit_imputer(mixed_table())
  new <- data.frame(kind = factor(c("other", NA)), text = NA, is_large = NA, size = c(10, 20), count = NA)
  expect_warning(filled <- impute(model, new), "column 'kind' holds 'other'")
  expect_identical(as.character(filled$kind), c("other", "large"))
  expect_identical(filled$text, c("SMALL", "LARGE"))
  expect_identical(filled$is_large, c(FALSE, TRUE))
  expect_equal(filled$count, c(20, 40), tolerance = 0.05)
})

test_that("numbers can be categories, by name or by position from 1", {
  x <- mixed_table()[c("size", "count")]
  x$code <- ifelse(x$size > 15, 100000L, 7L)
  gappy <- x
  gappy$code[1:10] <- NA
  expect_identical(impute(fit_imputer(gappy, categorical = "code"), gappy), x)
  numbers <- unname(as.matrix(gappy))
  expect_identical(impute(fit_imputer(numbers, categorical = 3), numbers)[, 3], as.double(x$code))
  expect_error(fit_imputer(x, categorical = 0), "not among the columns")
})

test_that("doubtful columns and cells are named", {
  x <- mixed_table()
  model <- fit_imputer(x)
  expect_warning(fit_imputer(transform(x, id = replace(id, 1, NA))), "column 'id' has 199 different texts")
  expect_error(fit_imputer(transform(x, size = replace(size, 3, "n/a"))), "column 'size' holds 'n/a' among numbers")
  x$size[4] <- 1e6
  expect_warning(impute(model, x), "row 4, column 'size' holds 1000000")
  expect_warning(fit_imputer(x), "row 4, column 'size'")
})

test_that("an imputer that release 0.2.0 saved gives its own fills", {
  saved <- readRDS(test_path("imputer-0.2.0.rds"))
  expect_equal(impute(saved$model, saved$x), saved$filled, tolerance = 1e-9)
  path <- tempfile()
  save_model(saved$model, path)
  expect_equal(impute(load_model(path), saved$x), saved$filled, tolerance = 1e-9)
})

test_that("a kept imputer holds no category that was seen once, and no cell of a warning", {
  x <- mixed_table()
  x$text[5] <- "only once"
  x$size[7] <- 987654
  expect_warning(model <- fit_imputer(x), "987654")
  stored <- serialize(model, NULL)
  holds <- function(text) length(grepRaw(text, stored, fixed = TRUE)) > 0
  expect_identical(unname(vapply(c("SMALL", "only once", "987654", "p007"), holds, NA)), c(TRUE, FALSE, FALSE, FALSE))
  expect_silent(impute(model, transform(mixed_table(), text = "unheard of")))
})

test_that("integers, ordered factors and cells with limits get values of their own kind", {
  set.seed(1)
  x <- data.frame(size = rnorm(150))
  x$count <- replace(as.integer(round(50 + 10 * x$size)), 1:10, NA)
  grades <- cut(x$size, c(-9, -1, -0.3, 0.3, 1, 9), c("poor", "fair", "good", "great", "best"), ordered_result = TRUE)
  x$grade <- replace(grades, 11:30, NA)
  x$lead <- replace(format(exp(x$size), digits = 3), 31:32, c("<0.02", NA))
  model <- fit_imputer(x, add_indicator = TRUE)
  filled <- impute(model, x)
  expect_type(filled$count, "integer")
  expect_identical(attributes(filled$grade), attributes(grades))
  expect_lte(max(abs(as.integer(filled$grade) - as.integer(grades))), 1)
  expect_true(filled$lead[31] <= 0.02 && filled$lead[32] > 0.02)
  expect_identical(names(filled)[-(1:4)], paste0("missingindicator_", c("count", "grade", "lead")))
  expect_identical(which(filled$missingindicator_lead == 1), 31:32)
})

test_that("mice pools the copies, and a logistic model takes their 0 and 1", {
  skip_if_not_installed("mice")
  x <- transform(airquality, high = as.integer(Ozone > 40), wind = ifelse(Wind > 10, "strong", "weak"))
  x$wind[1:3] <- ""
  model <- fit_imputer(x)
  copies <- as_mids(model, x, m = 3, seed = 1)
  drawn <- simulate(model, 3, seed = 1, newdata = x)[[2]]
  expect_equal(mice::complete(copies, 2), transform(drawn, wind = factor(wind)), ignore_attr = TRUE)
  expect_identical(copies$data$Ozone, x$Ozone)
  pooled <- expect_silent(mice::pool(with(copies, glm(high ~ Temp, family = binomial))))
  expect_true(pooled$pooled$estimate[2] > 0.1 && pooled$pooled$fmi[2] > 0)
})
