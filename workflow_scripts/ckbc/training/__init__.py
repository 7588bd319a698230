"""The one training loop, and an objective for each thing that it trains."""
