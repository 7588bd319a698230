"""The SQLite files that hold people's work: decisions on candidates, and ratings."""
