question: ''
tags: []
note: ''
data_dir: /data
dataset:
  path: /data/ratings.csv
  target: rating
  target_kind: auto
  positive: null
  exposure: null
  user: user
  item: item
  test_path: null
  id: null
  weight: null
  sha256: null
  source: null
  member: null
  sheet: null
  table: null
  query: null
  encoding: null
  separator: null
  skip: 0
  header: null
  columns: null
  subheader: null
  footer: null
  decimal: null
  day_first: null
  last_year: null
  missing: []
  not_missing: []
  text: []
cleaning:
  rules: []
seed: 0
jobs: null
fail_fast: false
split:
  name: kfold
  stratify: true
  folds: 2
  shuffle: true
  repeats: 1
model:
  name: blend
  user_penalty: 15.0
  item_penalty: 4.0
  offset_sweeps: 10
  factors: 30
  penalty: auto
  sweeps: 8
  traits: true
  k: 40
  similarity: pearson_baseline
  baseline: bias
  shrinkage: 100.0
  min_support: 2
  folds: 5
ranking:
  name: top_n
  by: auto
  n: 10
  threshold: null
  min_ratings: null
  users: null
search:
  name: none
launcher:
  name: local
output:
  dir: null
  report: false
  report_rows: true
  rank_by: null
limits:
  terms: 20000
  seconds: 3600
  memory_bytes: null
  sweep_jobs: 100000
  unpacked_bytes: 16000000000
  expression_length: 2000
  expression_power: 100
  yaml_depth: 30
  yaml_values: 100000
