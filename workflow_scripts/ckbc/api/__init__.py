"""What `import ckbc` offers: signatures and docstrings over the jobs in `ckbc.pipeline.jobs`.

A function reads its inputs, and calls its job. It imports both late, so that `ckbc --help` waits
for nothing, and a mistake is reported before PyTorch loads.

A mistake that the caller can fix raises `ckbc.errors.CkbcError`. Progress, and counts of what was
left out of a file, go to the `ckbc` logger.
"""
