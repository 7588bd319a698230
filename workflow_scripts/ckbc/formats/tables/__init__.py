"""Grids of cells, whatever their format: finding their layout and triples, and planning edits."""
