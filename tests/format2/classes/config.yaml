question: ''
tags: []
note: ''
data_dir: /data
dataset:
  path: /data/homes.csv
  target: taken
  target_kind: auto
  positive: null
  exposure: null
  user: null
  item: null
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
  name: logistic
  errors: auto
  cluster: null
  time: null
  lags: auto
features:
  include:
  - area
  - age
  - kind
  drop: []
  categorical: []
  gap_flags: null
  impute: median
  ordered: []
  log1p: []
  words: []
  terms: null
  splines: []
  target_encode: []
  most_levels: null
  scale: none
  reference: []
  unseen: average
  degree: 1
  interactions: true
  date_parts:
  - year
  - month
  - weekday
  target_transform: none
  target_estimate: mean
selection:
  name: none
decision:
  threshold: auto
  metric: null
  costs: null
  calibration: sigmoid
  folds: 5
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
