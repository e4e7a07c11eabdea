# Which columns are numbers, which are categories, and which an imputer passes through. A model file holds this
# as python/lingauss/_bridge/coding.py does, and the rules are the same, so that both give one model.

MOST_CATEGORIES <- 50
# Text of which this share is distinct names its rows, if there are enough to tell.
DISTINCT_SHARE_OF_NAMES <- 0.75
FEWEST_NAMES <- 6
DATE_OR_TIME <- "^(\\d{4}[-/]\\d\\d?[-/]\\d|\\d\\d?[-/.]\\d\\d?[-/.]\\d\\d|\\d\\d?:\\d\\d(:|$))"

# Without names, columns go by their positions from 0.
plain_coding <- function(names, n_columns) {
  is_named <- length(names) > 0
  list(
    is_named = is_named,
    inputs = if (is_named) names else as.character(seq_len(n_columns) - 1L),
    categories = list(),
    passed = character(),
    gap_codes = numeric()
  )
}

modelled_columns <- function(coding) coding$inputs[!coding$inputs %in% coding$passed]

is_text <- function(cells) (is.character(cells) || is.factor(cells)) && is.null(dim(cells))

# Blank text is a gap: read.csv() gives an empty cell of a text column as "".
category_cells <- function(cells) {
  if (!is_text(cells)) return(as.vector(cells))
  text <- enc2utf8(as.character(cells))
  replace(text, grepl("^\\s*$", text, useBytes = TRUE), NA)
}

# One text for a category, whether it comes as 4 or "4.0", or as TRUE or "True".
spelling_of <- function(cells) {
  text <- if (is.double(cells)) sprintf("%.15g", cells) else as.character(cells)
  text <- sub("^(-?\\d+)\\.0+$", "\\1", text)
  ifelse(grepl("^(true|false)$", text, ignore.case = TRUE), tolower(text), text)
}

spellings_of <- function(categories) vapply(categories, spelling_of, "")

# In order of first appearance.
categories_of <- function(cells) {
  distinct <- unique(cells[!is.na(cells)])
  as.list(distinct[!duplicated(spelling_of(distinct))])
}

# From 0. A category that training did not have is -1.
category_numbers <- function(cells, categories) {
  cells <- category_cells(cells)
  distinct <- unique(cells[!is.na(cells)])
  numbers <- match(spelling_of(distinct), spellings_of(categories), nomatch = 0) - 1
  numbers[match(cells, distinct)]
}

# The column in its own type and spelling. A model from the command line knows its categories only as text.
with_categories <- function(cells, rows, categories) {
  spellings <- spellings_of(categories)
  if (is_text(cells)) {
    own <- if (is.factor(cells)) levels(cells) else unique(cells)
    found <- match(spellings, spelling_of(own))
    values <- ifelse(is.na(found), vapply(categories, as.character, ""), own[found])
    if (is.factor(cells)) levels(cells) <- union(own, values)
  } else if (all(spellings %in% c("true", "false"))) {
    values <- spellings == "true"
  } else {
    values <- utils::type.convert(spellings, as.is = TRUE, na.strings = character())
    if (!is.numeric(values)) values <- spellings
  }
  cells[rows] <- values
  cells
}

asked_positions <- function(x, categorical) {
  if (is.null(categorical) || identical(categorical, "auto")) return(integer())
  if (!is.character(categorical) && !is.numeric(categorical)) {
    refuse("categorical must be 'auto', or columns' names or positions")
  }
  positions <- match(categorical, if (is.character(categorical)) colnames(x) else seq_len(ncol(x)))
  if (anyNA(positions)) {
    refuse("categorical names ", quoted(categorical[is.na(positions)]), ", which is not among the columns")
  }
  positions
}

# "number", "category" or "passed".
role_of <- function(x, j) {
  cells <- column_of(x, j)
  if (is.matrix(x) || (holds_numbers(cells) && !is.logical(cells))) return("number")
  if (is.logical(cells) && is.null(dim(cells))) return(if (all(is.na(cells))) "number" else "category")
  if (!is_text(cells)) return("passed")
  cells <- category_cells(cells)
  distinct <- unique(cells[!is.na(cells)])
  if (length(distinct) > 0 && all(grepl(DATE_OR_TIME, distinct, perl = TRUE))) return("passed")
  is_mostly_distinct <- length(distinct) >= FEWEST_NAMES && length(distinct) > DISTINCT_SHARE_OF_NAMES * sum(!is.na(cells))
  is_category <- length(distinct) > 0 && length(distinct) <= MOST_CATEGORIES && !is_mostly_distinct
  stray <- stray_text(cells)
  if (!is.null(stray) && !is_category) {
    warn(describe_column(x, j), " is left out, since it is text and not numbers: ", stray)
  } else if (length(distinct) == 0) {
    warn(describe_column(x, j), " is empty, so its gaps stay")
  } else if (!is_category && anyNA(cells)) {
    warn(
      describe_column(x, j), " has ", length(distinct), " different texts, too many for categories, so its gaps ",
      "stay; name it in `categorical` to fill them"
    )
  }
  if (is_category) "category" else "passed"
}

imputer_coding <- function(x, asked) {
  coding <- plain_coding(column_names(x), ncol(x))
  roles <- vapply(seq_len(ncol(x)), function(j) if (j %in% asked) "category" else role_of(x, j), "")
  if (all(roles == "passed")) refuse("no column holds numbers or categories, so there is nothing to fill")
  ambiguous <- intersect(coding$inputs[duplicated(coding$inputs)], coding$inputs[roles != "number"])
  if (length(ambiguous)) refuse("several columns are named ", quoted(ambiguous), "; make.unique() tells them apart")
  if (!all(nzchar(coding$inputs[roles == "category"]))) refuse("a column of categories needs a name")
  coding$passed <- coding$inputs[roles == "passed"]
  coding$categories <- lapply(which(roles == "category"), function(j) categories_of(category_cells(column_of(x, j))))
  names(coding$categories) <- coding$inputs[roles == "category"]
  coding
}

# For the model's options.
coding_record <- function(coding) {
  facts <- list(
    categories = coding$categories,
    passed = as.list(coding$passed),
    inputs = if (length(coding$passed)) as.list(coding$inputs)
  )
  if (any(lengths(facts) > 0)) facts[lengths(facts) > 0]
}

coding_of <- function(model) {
  coding <- plain_coding(model$columns, model$n_columns)
  # The numbers that meant a gap when the command line fitted the model.
  codes <- suppressWarnings(as.numeric(unlist(model$options[["reading"]][["missing"]])))
  coding$gap_codes <- codes[!is.na(codes)]
  if (model$estimator != "Imputer") return(coding)
  facts <- model$options[["coding"]]
  if (length(facts[["inputs"]])) coding$inputs <- as.character(facts[["inputs"]])
  coding$passed <- as.character(facts[["passed"]])
  coding$categories <- as.list(facts[["categories"]])
  if (length(modelled_columns(coding)) != model$n_columns) refuse("the model's record of its columns is damaged")
  coding
}
