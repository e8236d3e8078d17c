# The expected vote of 944 people in the 1996 US presidential election, from nine survey answers.
# American National Election Studies, read from the copy that statsmodels installs. Public domain.
target: vote
positive: Dole
source:
  embedded: election
