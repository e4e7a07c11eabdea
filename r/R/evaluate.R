evaluate <- function(scores, is_target, p_target = 0.01, c_miss = 1, c_fa = 1, groups = NULL,
                     higher_is_same = TRUE) {
  if (!is.numeric(scores)) refuse("scores must be numbers")
  if (!(is.logical(is_target) || is.numeric(is_target)) || !all(is_target %in% 0:1)) {
    refuse("is_target must hold TRUE and FALSE, or 1 and 0, and no NA")
  }
  shapes <- lapply(list(scores, is_target), function(each) if (is.matrix(each)) dim(each) else length(each))
  if (length(scores) != length(is_target) || (all(lengths(shapes) == 2) && any(shapes[[1]] != shapes[[2]]))) {
    refuse("scores is ", paste(shapes[[1]], collapse = " by "), " in size, and is_target ", paste(shapes[[2]], collapse = " by "))
  }
  direction <- if (flag(higher_is_same)) 1 else -1
  trials <- list(
    scores = direction * as.double(scores),
    is_target = as.logical(is_target),
    costs = c(real_number(p_target), real_number(c_miss), real_number(c_fa))
  )
  found <- in_core(.Call(C_evaluate, trials$scores, trials$is_target, trials$costs, direction > 0))
  found$p_target <- p_target
  found$higher_is_same <- direction > 0
  names(found$bounds) <- c("low", "high")
  names(found$misleading) <- c("targets", "nontargets")
  found$roc <- as.data.frame(found$roc)
  found$roc$threshold <- direction * found$roc$threshold
  if (!is.null(groups)) found$trials <- c(trials, list(sources = source_numbers(groups, length(scores))))
  structure(found, class = "lingauss_evaluation")
}

source_numbers <- function(groups, n_trials) {
  if (!identical(dim(groups), c(n_trials, 2L))) refuse("groups must have two columns, and a row for each trial")
  sides <- c(as.vector(column_of(groups, 1)), as.vector(column_of(groups, 2)))
  if (anyNA(sides)) refuse("groups is missing in row ", (which(is.na(sides))[1] - 1) %% n_trials + 1)
  # Numbered trial by trial, since the resamples follow the numbers.
  matrix(match(sides, unique(c(matrix(sides, 2, byrow = TRUE)))) - 1, n_trials)
}

confint.lingauss_evaluation <- function(object, parm, level = 0.95, ...) {
  refuse_dots(...)
  trials <- object$trials
  if (is.null(trials)) refuse("intervals resample the sources, so evaluate() needs `groups`")
  ends <- do.call(rbind, in_core(.Call(
    C_source_intervals, trials$scores, trials$is_target, trials$costs, trials$sources, real_number(level),
    thread_count(NULL)
  )))
  colnames(ends) <- paste(format(50 + 50 * c(-level, level), trim = TRUE, digits = 3), "%")
  if (missing(parm)) return(ends)
  if (is.character(parm) && !all(parm %in% rownames(ends))) refuse("parm must be among ", quoted(rownames(ends)))
  ends[parm, , drop = FALSE]
}
