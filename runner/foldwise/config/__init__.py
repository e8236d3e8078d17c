"""From YAML files and overrides to checked, typed settings."""
