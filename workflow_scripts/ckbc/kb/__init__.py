"""Triples: read, clean, split and sample them, and phrase their relations."""
