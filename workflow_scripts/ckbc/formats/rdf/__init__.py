"""N-Triples, Turtle and their kin."""
