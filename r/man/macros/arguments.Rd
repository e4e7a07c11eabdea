\newcommand{\numericTable}{A numeric matrix or a data frame of numbers, with a row for each sample. \code{NA} is a missing value.}
\newcommand{\namedOptions}{Options by name, as listed below, and \code{n_threads}.}
\newcommand{\gapLimits}{Limits that a missing value is known to lie below or above, such as detection limits: one number, one for each column (or for some, by name), or a table of the same shape. \code{NA} is an ordinary gap.}
