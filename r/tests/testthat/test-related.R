visits <- function() {
  set.seed(1)
  who <- sample(rep(1:60, each = 5))
  data.frame(
    patient = paste0("p", who), weight = 3 * rnorm(60)[who] + rnorm(300), pulse = rnorm(300), height = rnorm(60)[who]
  )
}

test_that("groups are found, or named, and a constant column is copied", {
  truth <- visits()
  x <- truth
  x$weight[seq(1, 300, 4)] <- NA
  x$height[!duplicated(x$patient)] <- NA
  model <- fit_imputer(x)
  expect_identical(model$selection$groups, "patient")
  expect_output(print(model), "groups +'patient'")
  filled <- impute(model, x)
  expect_identical(filled$height, truth$height)
  expect_lt(sd((filled$weight - truth$weight)[is.na(x$weight)]), 1.5)
  expect_null(fit_imputer(x, groups = NULL)$selection$groups)
  x$patient <- as.integer(substring(x$patient, 2))
  expect_identical(fit_imputer(x, groups = "patient")$selection$groups, "patient")
  expect_error(fit_imputer(x, groups = "doctor"), "not among the columns")
})

test_that("dates, times and their text give a series the same fills", {
  truth <- sin(1:200 / 10)
  x <- data.frame(day = as.Date("2024-01-01") + 1:200, level = replace(truth, c(20:24, 90, 150:152), NA))
  filled <- impute(fit_imputer(x), x)$level
  expect_lt(max(abs(filled - truth)), 0.005)
  for (day in list(format(x$day), as.POSIXct(x$day))) {
    x$day <- day
    expect_equal(impute(fit_imputer(x), x)$level, filled)
  }
})

test_that("low intensities are filled low", {
  set.seed(2)
  truth <- matrix(rep(rnorm(300, 23, 2), each = 12) + rnorm(3600, 0, 0.5), 12)
  gaps <- truth + rnorm(3600, 0, 0.6) < 21
  kept <- colSums(!gaps) >= 3
  x <- replace(truth, gaps, NA)[, kept]
  model <- fit_imputer(2^x)
  expect_equal(model$detection_curve$centre, 21, tolerance = 0.02)
  expect_lt(abs(mean((log2(impute(model, 2^x)) - truth[, kept])[is.na(x)])), 0.25)
  expect_equal(fit_ppca(x, 1)$detection_curve$centre, model$detection_curve$centre, tolerance = 1e-6)
})
