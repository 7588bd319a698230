# The real data and the paper's generators, at the sizes that a laptop can train.
results_dir: results/cpu
device: auto
seeds: [1]
only: {shots: [5, 20, 40]}

cases: {retriever: minilm}
training: {learning_rate: 3.0e-5, warmup_steps: 20, decay: linear, epochs: 3, min_steps: 100}
schedule:
  # An epoch is two steps here, and an evaluation takes as long as a dozen.
  - {datasets: [atomic], shots: [5], training: {evaluate_every: 10}}

datasets:
  conceptnet: {samples: null}
  atomic: {test_queries: 1000, dev_queries: 1000}

harvest:
  model: gpt2
  queries: {split: test, count: 300}
  tuning: {texts: 1200, dev_texts: 150}
  training: {decay: linear, epochs: 1, evaluate_every: 50}

setup: A short schedule, on our own samples
