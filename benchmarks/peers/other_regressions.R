# Predict five folds, then fit all the rows and test the slopes: FILE polr|rq|lmer|"lmer with slopes".
arguments <- commandArgs(TRUE)
frame <- data.table::fread(arguments[1], data.table = FALSE)
frame$grade <- factor(frame$grade)
terms <- grep("^x", names(frame), value = TRUE)
lmer <- function(effects) function(rows) lme4::lmer(reformulate(c(terms, effects), "score"), rows)
fit <- switch(arguments[2],
  polr = function(rows) {
    MASS::polr(reformulate(terms, "grade"), rows, Hess = nrow(rows) == nrow(frame))
  },
  # The interior-point method, which is faster than the default at this size.
  rq = function(rows) quantreg::rq(reformulate(terms, "score"), data = rows, method = "fn"),
  lmer = lmer("(1 | school)"),
  lmer("(x0 | school)")
)
for (fold in 0:4) {
  predict(fit(frame[frame$fold != fold, ]), frame[frame$fold == fold, ], allow.new.levels = TRUE)
}
slopes <- coef(summary(fit(frame)))[terms, 1]
cat(sprintf("[%s]\n", paste(sprintf("%.17g", slopes), collapse = ", ")))
