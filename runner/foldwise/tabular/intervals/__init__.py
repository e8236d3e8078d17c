"""How far from its prediction a new value may fall."""
