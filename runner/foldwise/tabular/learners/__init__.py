"""The flexible learners behind `gradient_boosting`, `gam` and `auto`, and their ensemble."""
