# A mix of the lasso and ridge; alpha is cross-validated by default.
name: elastic_net
