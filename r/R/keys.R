# The columns that may relate a table's rows, as numbers beside them. The library says which they are.

# From 0, with -1 for none and NULL for "auto".
key_position <- function(x, options, name) {
  if (!name %in% names(options) || identical(options[[name]], "auto")) return(NULL)
  column <- options[[name]]
  if (is.null(column)) return(-1L)
  if (length(column) != 1 || !(is.character(column) || is.numeric(column))) {
    refuse(name, " must be 'auto', NULL, or one column's name or position")
  }
  position <- match(column, if (is.character(column)) colnames(x) else seq_len(ncol(x)))
  if (is.na(position)) refuse(name, " names ", quoted(column), ", which is not among the columns")
  position - 1L
}

# As Python would be given it.
key_record <- function(position, coding) {
  if (is.null(position)) "auto" else if (position < 0) NULL else if (coding$is_named) coding$inputs[position + 1] else position
}

key_of <- function(cells, kind, schema, place) {
  if (kind != "group") {
    if (inherits(cells, "difftime")) return(as.double(cells, units = "secs"))
    if (inherits(cells, c("Date", "POSIXt"))) return(as.double(as.POSIXct(cells)))
  }
  if (inherits(cells, c("Date", "POSIXt"))) cells <- format(cells)
  if (!is.atomic(cells) || !is.null(dim(cells))) return(NA_real_)
  found <- tally(cells)
  in_core(.Call(C_key_numbers, schema, place - 1L, found$distinct))[found$places]
}

keys_of <- function(x, coding, schema) {
  if (!length(coding$keys)) return(NULL)
  names <- if (coding$is_named && !is.null(colnames(x))) column_names(x) else coding$inputs
  keys <- matrix(NA_real_, nrow(x), length(coding$keys))
  for (k in seq_along(coding$keys)) {
    key <- coding$keys[[k]]
    if (key$kind == "unused") next
    j <- match(key$name, names)
    if (is.na(j)) {
      lacking <- if (nzchar(key$name)) quoted(key$name) else "the index"
      warn("The table lacks ", lacking, ", which related the rows of the fit, so each row is filled by itself.")
    } else {
      keys[, k] <- key_of(column_of(x, j), key$kind, schema, k)
    }
  }
  keys
}

# What an imputer's `selection` says of groups and time.
related_facts <- function(related, coding) {
  names <- vapply(coding$keys, function(key) if (nzchar(key$name)) key$name else "index", "")
  c(
    if (related$group >= 0) {
      constant <- modelled_columns(coding)[related$constant_columns + 1]
      list(groups = names[related$group + 1], group_gain = related$group_gain, constant_columns = constant)
    },
    if (length(related$time)) list(time = paste(names[related$time + 1], collapse = " + "), time_gain = related$time_gain)
  )
}
