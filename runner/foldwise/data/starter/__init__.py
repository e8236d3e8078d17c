"""Drafting an experiment file for `foldwise init`: a table's roles, rules, features and split."""
