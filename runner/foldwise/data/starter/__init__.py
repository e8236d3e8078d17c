"""What `init` makes of a table: its roles, rules, features and split, as an experiment file."""
