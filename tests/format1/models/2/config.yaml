question: ''
seed: 0
jobs: null
fail_fast: false
data_dir: /data
dataset:
  path: /data/homes.csv
  target: rent
  user: null
  item: null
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
  rules:
  - parse_number:
      columns:
      - area
      missing: []
      unreadable: error
      units:
        m2: 1.0
      decimal: null
  - limit:
      columns:
      - age
      min: null
      max: null
      min_percentile: null
      max_percentile: 90.0
      action: clip
features:
  include: null
  drop: []
  categorical: []
  impute: median
  log1p: []
  scale: none
  degree: 1
  interactions: true
  date_parts:
  - year
  target_transform: none
split:
  name: kfold
  folds: 2
  shuffle: true
  repeats: 1
model:
  name: sklearn
  estimator: sklearn.linear_model.Ridge
  params: {}
selection:
  name: none
search:
  name: none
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
