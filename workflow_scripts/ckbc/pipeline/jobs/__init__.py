"""The jobs on a user's knowledge base. Each is a few stages in a row, in one module."""
