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
  departures:
    - >-
      The model is a twelfth the size of the paper's gpt2-xl, and is tuned on 1,200 texts. The
      paper harvests its whole knowledge base, so the quantities do not compare.

setup: A short schedule, on our own samples
departures:
  - The retriever is all-MiniLM-L6-v2, where the paper's is DPR.
  - >-
    Training is short: 3 epochs (or enough for 100 steps) with a learning rate that decays from 3e-5,
    where the paper trains at 1e-5 until the dev loss stops falling.
  - Each seed draws its own training sample, so none of ours is the paper's.
