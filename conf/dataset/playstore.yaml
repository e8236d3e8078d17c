# Ratings of 10,841 Google Play listings from 2018, with numbers held as text.
# Collected by Lavanya Gupta and published on Kaggle, which asks for a login; the URL is a third
# party's mirror of the same bytes. Licence: reported as CC BY 3.0, unconfirmed.
target: Rating
source:
  file: playstore/googleplaystore.csv
  url: https://raw.githubusercontent.com/krishnaik06/playstore-Dataset/11c1c3fb2af5de2acb6358a48a85377b363f0b96/googleplaystore.csv
  sha256: 3e438f48161961933d26e99a8d9fc8ed79edfaa9fb34f8838e1ab4ec7a9fab91
  page: https://www.kaggle.com/datasets/lava18/google-play-store-apps
