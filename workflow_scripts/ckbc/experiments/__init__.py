"""From the config to the runs that it asks for.

The Snakefile imports this in every cluster job, so it loads nothing heavier than pydantic.
"""
