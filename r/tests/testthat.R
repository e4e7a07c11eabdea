library(testthat)
library(lingauss)

test_check("lingauss")
