"""Fitting, completing and scoring for a knowledge base of the user's own."""
