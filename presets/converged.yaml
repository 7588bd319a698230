# BART on ConceptNet as the paper trained it: on its own samples, until the dev loss stops falling.
# And on all the data, for as long as a CPU can afford.
results_dir: results/converged
published_dir: "{workflow}/results/published/converged"
device: auto
outputs: [table2, table5, claims]
only:
  datasets: [conceptnet]
  models: [bart]
  variants: [comet, ecbrf, random_mask]
  shots: [5, 40, full]
tables:
  table2:
    rows:
      - {model: bart, variant: comet}
      - {model: bart, variant: ecbrf}
      - {model: bart, variant: random_mask, shots: [full]}

cases: {retriever: minilm}
schedule:
  - {shots: [5], training: {evaluate_every: 30, warmup_steps: 60}}
  - {shots: [40], training: {evaluate_every: 240}}
  # One epoch of COMET at 320-shot had a dev loss of 2.091 with this batch and rate, 2.137 at half
  # the rate, and 2.099 at twice both.
  - shots: [full]
    training: {batch_size: 32, learning_rate: 1.0e-4, decay: linear, epochs: 1, evaluate_every: 250}

setup: The paper's schedule, on its own samples
