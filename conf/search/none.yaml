# Use the settings as they are given.
# docs/generate.py writes this file from runner/foldwise/execution/search/base.py.
name: none
