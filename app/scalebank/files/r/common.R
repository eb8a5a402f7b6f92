# Loads this export and scores its check patterns. Run it in the folder that holds the files.
# Slopes are on the logistic metric (D = 1). Categories count from 0; items.csv maps response codes to them.

read_items <- function(file) {
  table <- read.csv(file, colClasses = "character", na.strings = "", encoding = "UTF-8")
  # An apostrophe keeps a spreadsheet from running an identifier that starts like a formula.
  rownames(table) <- sub("^'('*[-=+@])", "\\1", table[[1]])
  type.convert(table[-1], as.is = TRUE)
}

items <- read_items("items.csv")
if ("withdrawn_links" %in% names(items)) {
  warning("These parameters rest on links that were later withdrawn: ", items$withdrawn_links[1])
}
parameters <- read_items("parameters.csv")
patterns <- t(read_items("check_patterns.csv"))
expected <- read.csv("check_scores.csv")
prior_mean <- expected$prior_mean[1]
prior_sd <- expected$prior_sd[1]
theta_range <- prior_mean + c(-8, 8) * prior_sd

compare <- function(theta, se) {
  print(cbind(expected[c("pattern", "theta", "se")], theta_here = theta, se_here = se), digits = 7)
  gap <- max(abs(c(theta - expected$theta, se - expected$se))) / prior_sd
  cat("Largest difference:", format(gap, digits = 2), "\n")
  stopifnot(gap < 1e-3)
}
