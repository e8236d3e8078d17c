# 1,500 generated customers of a shop, with their regions and two years of orders. Needs no file.
source:
  embedded: shop.customers
target: left
time: cutoff
joins:
  - {embedded: shop.regions, key: region}
  - {embedded: shop.orders, key: customer, time: placed, windows: [30d, 180d]}
outcome:
  history: orders
  window: 60d
  value: none
  cutoffs: [2023-07-01, 2023-10-01, 2024-01-01, 2024-04-01, 2024-07-01, 2024-10-01]
