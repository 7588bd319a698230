"""Encoders, the FAISS index, and choosing cases. Only `index` imports FAISS."""
