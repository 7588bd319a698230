"""The stages that every way in runs: retrieve, propose, verify, select and, after review, retain.

Each is a function of data and settings, and from `propose` on they pass one table, which
`candidates` describes. `fitting` and `tuning` make the models. Nothing here sees a token or tensor.
"""
