# `ckbc fill` against people's answers, beside three baselines. docs/results/completion.md has the method.
# It stands alone, or after presets/cpu.yaml and presets/verified.yaml to publish beside their runs.
device: auto
outputs: [completion]
datasets:
  physical: {test_queries: 1000} # 20 of the 103 test objects; null asks all
