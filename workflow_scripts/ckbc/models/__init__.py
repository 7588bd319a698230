"""Models, and their folders. `interface` says what the pipeline may ask of a language model."""
