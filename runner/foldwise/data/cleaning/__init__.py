"""The cleaning rules, and the ledger of what they did."""
