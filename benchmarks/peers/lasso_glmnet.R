# A lasso-logistic path chosen by the folds in a file: FILE FOLDS [tuned].
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
is_tuned <- length(arguments) > 2
if (is_tuned) {
  doMC::registerDoMC(2)
  frame <- data.table::fread(arguments[1], stringsAsFactors = TRUE, data.table = FALSE)
} else frame <- read.csv(arguments[1], stringsAsFactors = TRUE)
features <- frame[names(frame) != "y"]
factors <- Filter(is.factor, features)
x <- if (length(factors)) {
  every_level <- lapply(factors, contrasts, contrasts = FALSE)
  Matrix::sparse.model.matrix(~., features, contrasts.arg = every_level)[, -1]
} else as.matrix(features)
folds <- scan(arguments[2], quiet = TRUE)
fit <- cv.glmnet(x, frame$y, family = "binomial", foldid = folds, parallel = is_tuned)
cat(sprintf('{"log_loss": %.17g}\n', min(fit$cvm) / 2))
