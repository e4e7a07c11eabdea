test_that("a score is the ratio of dense Gaussian densities", {
  data <- identities()
  model <- fit_joint_bayesian(data$x, factor(data$labels))
  evidence <- function(rows) {
    n <- nrow(rows)
    covariance <- matrix(1, n, n) %x% model$between_covariance + diag(n) %x% model$within_covariance
    centred <- c(t(rows) - model$mean)
    log_normal(centred[!is.na(centred)], covariance[!is.na(centred), !is.na(centred)])
  }
  ratio <- function(a, b) evidence(rbind(a, b)) - evidence(a) - evidence(b)
  enroll <- replace(data$x[c(5, 1, 2), ], 2, NA)
  test <- `rownames<-`(data$x[c(3, 6, 9), ], c("x", "y", "z"))
  scores <- score_matrix(model, enroll, test, enroll_labels = factor(c("b", "a", "a")))
  expect_identical(dimnames(scores), list(c("b", "a"), c("x", "y", "z")))
  expect_equal(scores["a", "z"], ratio(enroll[2:3, ], test["z", , drop = FALSE]))
  expect_equal(scores["b", "y"], ratio(enroll[1, , drop = FALSE], test["y", , drop = FALSE]))
  expect_equal(score_pairs(model, test, enroll), setNames(diag(score_matrix(model, test, enroll)), rownames(test)))
  expect_equal(
    c(score_matrix(model, colMeans(test), enroll, enroll_counts = 3)),
    c(score_matrix(model, test, enroll, enroll_labels = c(1, 1, 1)))
  )
  drawn <- simulate(model, 3, n_per_identity = 2)
  expect_identical(drawn$identity, gl(3, 2))
})

test_that("a verifier is calibrated on new sources, and explains its scores", {
  data <- identities(200)
  train <- 1:600
  verifier <- fit_verifier(as.data.frame(data$x[train, ]), data$labels[train])
  x <- data$x[-train, ]
  labels <- data$labels[-train]
  odd <- c(TRUE, FALSE)
  found <- evaluate(score_matrix(verifier, x[odd, ], x[!odd, ]), outer(labels[odd], labels[!odd], "=="))
  expect_lt(found$eer, 0.15)
  expect_lt(found$cllr - found$min_cllr, 0.1)
  expect_equal(min(score_matrix(verifier, x, x, bounded = TRUE)), verifier$bounds[["low"]])
  explained <- explain(verifier, x[1:3, ], x[4, ])
  expect_equal(explained$score, c(score_matrix(verifier, x[1:3, ], x[4, ], enroll_labels = c(1, 1, 1))))
  expect_equal(explained$enroll_p_values, predict(verifier, x[1:3, ], "typicality"))
  expect_named(explained$contributions, colnames(x))
  expect_identical(explained$test_homogeneity, NA_real_)
})

test_that("distances are evaluated only when named", {
  is_target <- rep(c(TRUE, FALSE), 20)
  distances <- seq_len(40) + 30 * !is_target
  expect_error(evaluate(distances, is_target), "higher_is_same = FALSE")
  expect_error(evaluate(-distances, is_target, higher_is_same = FALSE), "higher_is_same = TRUE")
  found <- evaluate(distances, is_target, higher_is_same = FALSE)
  expect_equal(found$eer, evaluate(-distances, is_target)$eer)
  expect_equal(found$roc$miss, colMeans(outer(distances[is_target], found$roc$threshold, ">")))
})

test_that("an evaluation has the textbook's figures", {
  scores <- c(1, 3, 4, 6, -1, 0, 2, 2.5, 5)
  is_target <- rep(1:0, 4:5)
  found <- evaluate(scores, is_target)
  expect_equal(found$eer, 3 / 13)
  expect_equal(found$cllr, (mean(log2(1 + exp(-scores[1:4]))) + mean(log2(1 + exp(scores[5:9])))) / 2)
  expect_equal(found$misleading, c(targets = 0, nontargets = 0.6))
  expect_error(evaluate(replace(scores, 2, NA), is_target), "score 2 is NA$")
  expect_error(evaluate(scores, is_target[-1]), "scores is 9 in size, and is_target 8")
  expect_error(evaluate(scores, replace(is_target, 1, NA)), "no NA")
  expect_error(confint(found), "needs `groups`")
})

test_that("rows with wrong labels are listed, and a file keeps only their number", {
  data <- identities(each = 6, d = 30)
  wrong <- seq(1L, 400L, by = 40L)
  labels <- replace(data$labels, wrong, data$labels[wrong + 70])
  expect_warning(model <- fit_verifier(unname(data$x), labels), "10 rows whose labels seem wrong")
  expect_identical(model$suspect_rows, wrong)
  expect_identical(fit_verifier(unname(data$x), data$labels)$suspect_rows, integer())
  path <- tempfile()
  save_model(model, path)
  expect_null(load_model(path)$suspect_rows)
  expect_equal(load_model(path)$selection$n_suspects, 10)
})

test_that("a method is validated on one table", {
  set.seed(3)
  source <- rep(paste0("s", 1:40), each = 4)
  x <- 1.5 * matrix(rnorm(160), 40)[rep(1:40, each = 4), ] + rnorm(640)
  found <- validate(x, source, enroll_size = 3, test_size = 1, estimator = "joint_bayesian", n_threads = 1)
  expect_equal(sum(found$is_target), 40)
  expect_true(confint(found, "eer")[1] < found$eer)
  fold <- found$sources[found$sources[, 1] == "s1", 2]
  model <- fit_joint_bayesian(x[!source %in% fold, ], source[!source %in% fold])
  expected <- score_matrix(model, x[1:3, ], x[4, , drop = FALSE], rep(1, 3))
  expect_equal(found$scores[found$is_target & found$sources[, 1] == "s1"], c(expected))
  expect_lt(validate(x, source, kernel_features = 0, n_threads = 1)$eer, 0.3)
  expect_error(validate(x, source, n_folds = 30), "needs two")
  expect_error(validate(x, source, components = 2), "there is no option")
  x[160, 1] <- Inf
  expect_error(validate(x, source), "row 160")
})

test_that("samples of two sources are explained as two groups", {
  set.seed(4)
  source <- rep(1:200, each = 4)
  x <- 4 * matrix(rnorm(1200), 200)[source, ] + rnorm(4800)
  model <- fit_verifier(x[-(1:8), ], source[-(1:8)], n_threads = 1)
  found <- explain(model, x[1:2, ], x[c(5, 3, 6, 4), ])
  expect_equal(lapply(found$groups, `[[`, "rows"), list(c(1, 3), c(2, 4)))
  expect_equal(found$groups[[2]]$score, explain(model, x[1:2, ], x[3:4, ])$score)
  expect_output(print(found), "2 groups")
  expect_length(explain(model, x[1:2, ], x[3:4, ])$groups, 1)
})
