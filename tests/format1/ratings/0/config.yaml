question: ''
seed: 0
jobs: null
fail_fast: false
data_dir: /data
dataset:
  path: /data/ratings.csv
  target: rating
  user: user
  item: item
  test_path: null
  id: null
  weight: null
  sha256: null
  source: null
  member: null
  sheet: null
  encoding: null
  separator: null
  skip: 0
  header: null
  columns: null
  subheader: null
  footer: null
  decimal: null
  day_first: null
  missing: []
  text: []
cleaning:
  rules: []
split:
  name: kfold
  folds: 2
  shuffle: true
  repeats: 1
model:
  name: item_knn
  user_penalty: 15
  item_penalty: 4
  offset_sweeps: 10
  k: 40
  similarity: pearson_baseline
  baseline: bias
  shrinkage: 100
  min_support: 2
search:
  name: none
ranking:
  name: top_n
  n: 10
  threshold: null
  min_ratings: null
  users: 1000
launcher:
  name: local
output:
  dir: null
  report: false
  report_rows: true
  rank_by: rmse
limits:
  terms: 20000
  sweep_jobs: 100000
  unpacked_bytes: 16000000000
  expression_length: 2000
  expression_power: 100
  yaml_depth: 30
  yaml_values: 100000
