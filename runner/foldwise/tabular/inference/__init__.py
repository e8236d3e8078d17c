"""Standard errors that every model shares: sandwich covariances, and multiple imputation."""
