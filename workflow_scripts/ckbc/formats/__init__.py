"""Users' files: reading, writing and merging them. docs/reference/file-formats.md states the rules.

`reading`, `writing` and `merging` are the ways in. Each format has a folder, and `tables` has what
they share: finding the header, the columns and the triples in a grid of cells.
"""
