"""The contract tests that foldwise's own parts pass, for plugins too. They need no pytest."""

from foldwise.testing.case import ContractError
from foldwise.testing.suite import Check, check_part, checks_for

__all__ = ["Check", "ContractError", "check_part", "checks_for"]
