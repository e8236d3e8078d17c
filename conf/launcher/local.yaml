# Threads for one run, and processes for a sweep.
# docs/generate.py writes this file from runner/execution/launchers/local.py.
name: local
