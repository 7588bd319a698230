# Every stage in a few minutes: small pretrained models on the bundled, model-written example.
results_dir: results/demo
device: auto
threads: 1
seeds: [1]
only: {shots: [15]}
outputs: [table2, table3, table4, table5, table6, table7, figure2, beyond, claims, harvest, verification]

cases: {retriever: minilm}
training: {learning_rate: 3.0e-4, batch_size: 8, warmup_steps: 4, epochs: 2}
schedule: []

models:
  flan_t5:
    label: Flan-T5 small
    name: google/flan-t5-small
    size: {parameters: 77, per_input_token: 22}
  distilgpt2:
    label: DistilGPT2
    name: distilbert/distilgpt2
    size: {parameters: 82, per_input_token: 43}
    training: {learning_rate: 5.0e-5}
    decoding: {require_word: true}

datasets:
  example:
    label: Everyday things
    file: "{workflow}/presets/example_kb.tsv"
    size: {relations: 8, train: 330, dev: 40, test: 60, tokens_per_triple: 8}
held_out: {test: 0.15}

tables:
  table2:
    datasets: [example]
    shots: [15]
    rows:
      - {model: distilgpt2, variant: comet}
      - {model: distilgpt2, variant: ecbrf}
      - {model: flan_t5, variant: comet}
      - {model: flan_t5, variant: ecbrf}
    notes: []
  table5: &compared
    datasets: [example]
    shots: [15]
    rows:
      - {model: flan_t5, variant: comet}
      - {model: flan_t5, variant: ecbrf}
  table7:
    title: What a larger case base adds
    datasets: [example]
    shots: [15]
    rows:
      - {model: flan_t5, variant: ecbrf}
      - {model: flan_t5, variant: larger_case_base}
  beyond:
    accuracy_on: [example]
    datasets: [example]
    shots: [15]
    rows:
      - {model: none, variant: constant}
      - {model: none, variant: copy}
      - {model: flan_t5, variant: ecbrf}
    title: Controls
    notes: []

claims:
  claims:
    datasets: [example]
    findings:
      cases_help: {models: [flan_t5, distilgpt2], shots: [15]}
      larger_case_base_helps: {models: [flan_t5], datasets: null, shots: [15]}
      novelty_rises: {models: [flan_t5], shots: [15]}

examples: {table4: *compared, table6: *compared}
ratings: {table3: *compared}

figures:
  figure2:
    title: The number of cases
    dataset: example
    model: flan_t5
    panels:
      - {x_label: Cases, shots: 15, points: {comet: 0, cases_1: 1, ecbrf: 3}}

harvest:
  dataset: example
  model: distilgpt2
  queries: {split: test, count: 12}
  tuning: {texts: 64, dev_texts: 8}
  training: {batch_size: 4, warmup_steps: 2, decay: linear, epochs: 1}
  search: {beams: 10, orders: 2}
  rows:
    [pretrained, fine_tuned, prefix_beam, prefix_dbs, prefix_pdbs, prefix_pdbs_filtered, prefix_pdbs_tidied,
     untuned, untuned_verified]
  variants:
    untuned: {model: distilgpt2}
    # A verifier this small is never confident, so a minimum confidence would leave no triple.
    untuned_verified: {model: distilgpt2, verified: {most: 5, min_confidence: null}}
  departures: &demonstration
    - This is a demonstration on a small, model-written knowledge base, not a rerun of the paper.

critic:
  encoder: sentence-transformers/all-MiniLM-L6-v2
  training: {batch_size: 16, warmup_steps: 4, min_steps: 60}

verify: {model: distilgpt2, examples: 100}
verification:
  dataset: example
  kb: example
  rows: [critic, no_labels]
  departures:
    - This demonstrates the stage. DistilGPT2 is far too small to tell true from false.

departures: *demonstration
