"""Metrics, and the record that holds a run's."""
