question: What sets the rent of a flat?
dataset:
  path: flats.csv
  target: Rent
  id: Listing
cleaning:
  rules:
    - drop_duplicates
    - parse_number: {columns: [Area], units: {m2: 1}}
features:
  log1p: [Area]
  target_transform: log
