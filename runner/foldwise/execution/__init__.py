"""Runs, sweeps and searches, written once for every task."""
