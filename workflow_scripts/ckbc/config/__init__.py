"""Settings, the schema of config.yaml, and laying a user's config or arguments over it."""
