"""How much time and memory a tabular run will take."""
