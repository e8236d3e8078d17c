# Prices of 2,930 houses sold in Ames, Iowa, with 80 columns of mixed kinds.
# De Cock (2011), Journal of Statistics Education 19(3). Licence: unconfirmed.
# Order is a row number, so leave it out with features.drop.
target: SalePrice
id: PID
source:
  file: ames/AmesHousing.txt
  url: https://jse.amstat.org/v19n3/decock/AmesHousing.txt
  sha256: 6cfe6cb525ba437de428653a1040e2aed7d696640bf75203786a6d7a0e67cfcc
