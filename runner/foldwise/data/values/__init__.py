"""Reading text as numbers and dates, in the styles that people write them."""
