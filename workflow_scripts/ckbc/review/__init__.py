"""The page on which people revise and rate generations, and the store of what they decide."""
