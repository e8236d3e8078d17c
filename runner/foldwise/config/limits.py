"""Limits that stop a mistake from exhausting the machine."""

from foldwise.config.settings import Count, Settings


class Limits(Settings):
    """Sizes past which a run is refused at once. Each is set well above real use."""

    terms: Count = 20_000
    """Most terms after text columns and polynomials are expanded."""
    seconds: Count = 3600
    """Longest estimated time of one run's fits, on the cores that it is given."""
    memory_bytes: Count | None = None
    """Most estimated memory of one run. By default, what the machine or container has."""
    expanded_rows: Count = 20_000_000
    """Most rows that the counts of `dataset.frequency` may add up to."""
    sweep_jobs: Count = 100_000
    """Most jobs in a sweep, and most points in a search grid."""
    unpacked_bytes: Count = 16_000_000_000
    """Largest size of a compressed file or workbook once unpacked."""
    expression_length: Count = 2_000
    """Most characters in a cleaning expression."""
    expression_power: Count = 100
    """Largest literal exponent in a cleaning expression."""
    yaml_depth: Count = 30
    """Deepest nesting in a YAML file. Set it on the command line."""
    yaml_values: Count = 100_000
    """Most values in a YAML file once its aliases are expanded. Set it on the command line."""
