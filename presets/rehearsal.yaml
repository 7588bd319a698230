# All of config.yaml on the real data, with tiny random models and a few steps: it tries a machine
# or a cluster, and its numbers mean nothing. docs/guides/cluster.md has the commands.
results_dir: results/rehearsal
seeds: [1]
outputs: [table2, table3, table4, table5, table6, table7, figure2, beyond, claims, harvest, verification]

training: &few_steps {max_steps: 4}
decoding: {max_new_tokens: 8}

models:
  bart: {name: results/random_models/bart}
  gpt2: &gpt2 {name: results/random_models/gpt2}
  gpt2_xl: *gpt2
  smollm2: &llama {name: results/random_models/llama}
  smollm2_360m: *llama
  smollm2_1.7b: *llama
  smollm2_360m_instruct: *llama
  smollm2_1.7b_instruct: *llama
  smollm3_3b: *llama

retrievers:
  dpr:
    name: results/random_models/dpr_question
    case_encoder: results/random_models/dpr_context
  minilm: {name: results/random_models/encoder}

datasets:
  conceptnet: &few_queries {test_queries: 100, dev_queries: 100}
  atomic: *few_queries
  ckbp2: *few_queries

harvest:
  queries: {count: 64}
  shards: 2
  rows:
    [pretrained, fine_tuned, prefix_beam, prefix_dbs, prefix_pdbs, prefix_pdbs_filtered, prefix_pdbs_tidied,
     untuned, untuned_verified]
  variants: # A random model never ends an object, so tidying would leave none to verify.
    untuned: {filter: {tidy: false}}
    untuned_verified: {filter: {tidy: false}, verified: {most: 5, min_confidence: null}}
  training: *few_steps
  departures: &rehearsal
    - This is a rehearsal with tiny random models. Its numbers mean nothing.

critic:
  encoder: results/random_models/encoder
  training: *few_steps

verification: {departures: *rehearsal}

departures: *rehearsal
