# The least RSS of every size, by leaps: FILE.
library(leaps)
frame <- read.csv(commandArgs(TRUE)[1])
x <- as.matrix(frame[names(frame) != "y"])
took <- system.time(fit <- regsubsets(x, frame$y, nvmax = ncol(x), really.big = TRUE))
rss <- paste(sprintf("%.17g", summary(fit)$rss), collapse = ", ")
cat(sprintf('{"seconds": %f, "rss": [%s]}\n', took[["elapsed"]], rss))
