# A lasso-logistic path chosen by the folds in a file, on two cores: FILE FOLDS.
suppressMessages({library(glmnet); library(data.table); library(doMC)})
registerDoMC(2)
arguments <- commandArgs(TRUE)
frame <- fread(arguments[1], stringsAsFactors = TRUE, data.table = FALSE)
features <- frame[names(frame) != "y"]
factors <- Filter(is.factor, features)
x <- if (length(factors)) {
  every_level <- lapply(factors, contrasts, contrasts = FALSE)
  Matrix::sparse.model.matrix(~., features, contrasts.arg = every_level)[, -1]
} else as.matrix(features)
folds <- scan(arguments[2], quiet = TRUE)
fit <- cv.glmnet(x, frame$y, family = "binomial", foldid = folds, parallel = TRUE)
cat(sprintf('{"log_loss": %.17g}\n', min(fit$cvm) / 2))
