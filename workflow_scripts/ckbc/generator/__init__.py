"""The generator: prompt layout, model families, training and decoding."""
