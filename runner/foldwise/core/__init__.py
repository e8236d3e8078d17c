"""The basics that every layer shares: errors, messages, arrays, folds, caches and threads."""
