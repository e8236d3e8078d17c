# Threads for one run, and processes for a sweep.
# docs/generate.py writes this file from runner/foldwise/execution/launchers/local.py.
name: local
