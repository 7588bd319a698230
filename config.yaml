# yaml-language-server: $schema=rules/config.schema.json
# Both papers in full, and every default. A preset or your own --configfile is laid over this
# file: its maps are merged in, and its lists replace ours.

# ---- Where, and on what ---------------------------------------------------------------------------

raw_dir: raw
results_dir: results/paper
published_dir: "{workflow}/results/published"
verify_checksums: true

device: cuda # `cuda` refuses to train without a GPU; `auto` takes one if there is one; or `cpu`
threads: 4 # for each job that runs a model, or --cores if that is less
runs_per_gpu: 1
inference_batch_size: 32
server: {concurrency: 8, timeout_seconds: 120} # for a model that has a `server`, and for --server

# ---- What to run ----------------------------------------------------------------------------------

outputs: [table2, table3, table4, table5, table6, table7, figure2, beyond, claims, harvest]
seeds: [1, 2, 3]
# Lists that narrow which runs are made. Other cells show what is finished already.
only: {datasets: null, models: null, variants: null, shots: null}
finished_only: false # draw the outputs from the runs finished so far, and train nothing
score_on: test # or `dev`, to choose settings: the same models, with results of their own in dev/
retrain: false # true, or a list of variants: let a change of code redo their finished trainings
setup: null # what a report calls this set-up, where it shows several
departures: [] # sentences of your own under every table; settings that differ from this file's get a note anyway

# ---- A run's settings -----------------------------------------------------------------------------
# Its model, its dataset, the `schedule` entries that match it and its variant can each change
# these four sections, in that order.

cases:
  count: 3
  source: retrieved
  retriever: dpr
  scope: relation
  mask_probability: 0
  test_base: sample
  learning: {sets: 2, temperature: null, refresh_every: 50}

prompt:
  opening: "Here are some similar cases to infer from:"
  case: "{subject} | {relation} | {object};"
  closing: "From the similar cases we can infer that:"
  query: "{subject} | {relation} |"
  nearest_last: true
  lines: false
  chat: false

training:
  learning_rate: 1.0e-5
  weight_decay: 0
  max_gradient_norm: 1
  batch_size: 16
  warmup_steps: 200
  decay: constant
  epochs: null
  min_steps: 0
  evaluate_every: epoch
  patience: 6
  precision: auto
  max_steps: null
  lora_rank: 0

decoding:
  method: generate
  top_k: 1
  samples: 1
  beams: 1
  max_new_tokens: 32
  require_word: false
  avoid_subject: false
  choose: agreement
  precision: float32

schedule:
  - {datasets: [atomic], training: {warmup_steps: 300}}
  - {shots: [5], training: {evaluate_every: 30, warmup_steps: 60}}
  - {shots: [20], training: {evaluate_every: 120}}
  - {shots: [20], datasets: [atomic], training: {warmup_steps: 240}}
  - {shots: [40], training: {evaluate_every: 240}}
  - {shots: [160], training: {evaluate_every: 1000}}
  - {shots: [320], training: {evaluate_every: 2000}}
  - {shots: [full], training: {evaluate_every: 5000, decay: linear, epochs: 20}}
  - {shots: [full], datasets: [atomic], training: {epochs: 2}}

variants:
  comet: {label: COMET, cases: {count: 0}}
  ecbrf: {label: ECBRF}
  random_mask: {label: ECBRF with random mask, cases: {mask_probability: 0.3}}
  no_reverse: {label: ECBRF without reversed order, prompt: {nearest_last: false}}
  random_retrieval: {label: ECBRF with random cases, cases: {source: random}}
  only_object: {label: ECBRF with objects only, prompt: {case: "{object};"}}
  no_prompt: {label: ECBRF without prompts, prompt: {opening: "", closing: ""}}
  larger_case_base: {label: ECBRF with the full case base, cases: {test_base: full}}
  # Beyond the paper
  end_to_end: {label: ECBRF with a retriever that learns, cases: {source: learned}}
  untrained: {label: "Untrained, with cases", training: {epochs: 0}}
  copy: {label: Copy the nearest case, decoding: {method: copy}}
  constant: {label: A constant for each relation, cases: {count: 0}, decoding: {method: constant}}
  best:
    label: Best recipe
    cases: {count: 5}
    prompt: &sentences {opening: "", closing: "", case: "{sentence}", query: "{sentence}", lines: true}
    training: &one_pass
      learning_rate: 1.0e-4
      batch_size: 8
      warmup_steps: 10
      decay: linear
      epochs: 1
      min_steps: 0
      evaluate_every: epoch
    decoding: &agreement
      {top_k: 10, samples: 32, max_new_tokens: 10, require_word: true, avoid_subject: true}
  best_without_cases:
    label: Best recipe without cases
    cases: {count: 0}
    prompt: *sentences
    training: *one_pass
    decoding: *agreement
  best_untrained:
    label: Best recipe, untrained
    cases: {count: 5}
    prompt: *sentences
    training: {<<: *one_pass, epochs: 0}
    decoding: &large {<<: *agreement, precision: auto}
  best_lora:
    label: Best recipe with LoRA
    cases: {count: 5}
    prompt: *sentences
    training: &low_rank {<<: *one_pass, learning_rate: 3.0e-4, lora_rank: 8}
    decoding: *large
  best_lora_without_cases:
    label: Best recipe with LoRA, without cases
    cases: {count: 0}
    prompt: *sentences
    training: *low_rank
    decoding: *large
  # Figure 2's other points
  cases_1: {label: ECBRF with 1 case, cases: {count: 1}}
  cases_2: {label: ECBRF with 2 cases, cases: {count: 2}}
  cases_4: {label: ECBRF with 4 cases, cases: {count: 4}}
  cases_5: {label: ECBRF with 5 cases, cases: {count: 5}}
  mask_10: {label: ECBRF with a mask of 0.1, cases: {mask_probability: 0.1}}
  mask_50: {label: ECBRF with a mask of 0.5, cases: {mask_probability: 0.5}}
  mask_70: {label: ECBRF with a mask of 0.7, cases: {mask_probability: 0.7}}
  mask_90: {label: ECBRF with a mask of 0.9, cases: {mask_probability: 0.9}}

# ---- Models: a hub name, name@revision, or a folder -----------------------------------------------

models:
  bart:
    label: BART
    name: facebook/bart-base
    size: {parameters: 140, per_input_token: 50}
  gpt2:
    label: GPT-2
    name: openai-community/gpt2
    size: {parameters: 124, per_input_token: 85}
    training: {batch_size: 8}
    decoding: {top_k: 50, require_word: true}
  gpt2_xl:
    label: GPT-2 XL
    name: openai-community/gpt2-xl
    size: {parameters: 1558, per_input_token: 1475}
  smollm2:
    label: SmolLM2 135M
    name: HuggingFaceTB/SmolLM2-135M-Instruct
    size: {parameters: 135, per_input_token: 106}
  smollm2_360m:
    label: SmolLM2 360M
    name: HuggingFaceTB/SmolLM2-360M
    size: {parameters: 362, per_input_token: 315}
  smollm2_1.7b:
    label: SmolLM2 1.7B
    name: HuggingFaceTB/SmolLM2-1.7B
    size: {parameters: 1711, per_input_token: 1611}
  smollm2_360m_instruct:
    label: SmolLM2 360M Instruct
    name: HuggingFaceTB/SmolLM2-360M-Instruct
    size: {parameters: 362, per_input_token: 315}
  smollm2_1.7b_instruct:
    label: SmolLM2 1.7B Instruct
    name: HuggingFaceTB/SmolLM2-1.7B-Instruct
    size: {parameters: 1711, per_input_token: 1611}
  smollm3_3b:
    label: SmolLM3 3B
    name: HuggingFaceTB/SmolLM3-3B
    size: {parameters: 3075, per_input_token: 2812}

retrievers:
  dpr: # its weights are under CC BY-NC 4.0: not for commercial use
    kind: dpr
    name: facebook/dpr-question_encoder-single-nq-base
    case_encoder: facebook/dpr-ctx_encoder-single-nq-base
  minilm:
    kind: sentence_transformer
    name: sentence-transformers/all-MiniLM-L6-v2
  e5:
    kind: sentence_transformer
    name: intfloat/e5-small-v2
    query_prompt: "query: "
    case_prompt: "query: " # its prompt for texts that are alike in kind

# ---- Data -----------------------------------------------------------------------------------------

shots_per: relation # N-shot is N triples of each relation; `dataset` makes it N in all
held_out: {dev: 0.1, test: 0.1, seed: 0} # for a dataset that comes as one file

datasets:
  conceptnet:
    label: ConceptNet
    files:
      train: "{raw_dir}/conceptnet/train100k.txt.gz"
      dev: "{raw_dir}/conceptnet/dev1.txt.gz"
      test: "{raw_dir}/conceptnet/test.txt.gz"
      dev2: "{raw_dir}/conceptnet/dev2.txt.gz"
    downloads:
      - provides: [train]
        sha256: a44a27fc0c6f5d4a426a935cdb6c02c101efba69f34346b0b627ee7c7d17a64e
        urls:
          - https://home.ttic.edu/~kgimpel/comsense_resources/train100k.txt.gz
          - https://raw.githubusercontent.com/KhinePisi/ckbc/1f02ad7cd4710c8a3efed57acb52fdfd26db4ee8/train100k.txt.gz
      - provides: [dev]
        sha256: b101d1b27d1862190674470911326297d0de5df58a36a2acd6c0f17b289a90fc
        urls:
          - https://home.ttic.edu/~kgimpel/comsense_resources/dev1.txt.gz
          - https://raw.githubusercontent.com/KhinePisi/ckbc/1f02ad7cd4710c8a3efed57acb52fdfd26db4ee8/dev1.txt.gz
      - provides: [test]
        sha256: 27496137c75751ef76b4a76429c948e626fea9366b5b11f71a1677d0ce26e141
        urls:
          - https://home.ttic.edu/~kgimpel/comsense_resources/test.txt.gz
          - https://raw.githubusercontent.com/KhinePisi/ckbc/1f02ad7cd4710c8a3efed57acb52fdfd26db4ee8/test.txt.gz
      - provides: [dev2]
        sha256: fd3c7a41dd280581de03c1b62197fd1af5c1f810846dfed048d71f2cebd13ded
        urls:
          - https://home.ttic.edu/~kgimpel/comsense_resources/dev2.txt.gz
          - https://raw.githubusercontent.com/KhinePisi/ckbc/1f02ad7cd4710c8a3efed57acb52fdfd26db4ee8/dev2.txt.gz
    strip_closing_stops: true
    official_train_tuples: 100000
    samples: "{workflow}/presets/conceptnet_samples.json" # the paper's own; null draws them
    size: {relations: 34, train: 100000, dev: 600, test: 1200, tokens_per_triple: 8}
  atomic:
    label: ATOMIC
    files:
      train: "{raw_dir}/atomic/v4_atomic_trn.csv"
      dev: "{raw_dir}/atomic/v4_atomic_dev.csv"
      test: "{raw_dir}/atomic/v4_atomic_tst.csv"
    downloads:
      - provides: [train, dev, test]
        archive: true
        sha256: f22779944e6613044d530875dd9592a333be2e3cb83d25493b36bba7c59b2ba9
        urls:
          - https://storage.googleapis.com/ai2-mosaic/public/atomic/v1.0/atomic_data.tgz
          - https://maartensap.com/atomic/data/atomic_data.tgz
    official_train_tuples: 709996
    few_shot_dev: 100
    size: {relations: 9, train: 600000, dev: 66493, test: 72873, tokens_per_triple: 18}
    training: {batch_size: 32}
  ckbp2: # for `verification`: mined and generated triples that two experts labelled
    label: CKBP v2
    file: "{raw_dir}/ckbp2/ckbp2.0.csv"
    split_column: {name: split, dev: dev, test: tst}
    downloads:
      - provides: [train]
        sha256: d41968485104893da8ea15a6556073967808bbe6e615fdf183403c6ca8072c8c
        urls:
          - https://raw.githubusercontent.com/HKUST-KnowComp/ConstraintChecker/799b2cb06b5e5226a5c9e9e1adb6b89a32984f26/prompting_data/ckbp2.0.csv
    templates: # Its objects are whole clauses, such as "PersonX go home", where ATOMIC's are not.
      Causes: &result "{subject}. As a result, {object}"
      HasSubEvent: "{subject}. Meanwhile, {object}"
      HinderedBy: "{subject}. This is prevented if {object}"
      isAfter: "{subject}. Before that, {object}"
      isBefore: "{subject}. After that, {object}"
      oEffect: *result
      oReact: *result
      oWant: *result
      xAttr: "{subject}. This shows that {object}"
      xEffect: *result
      xIntent: &reason "{subject}, because {object}"
      xNeed: "{subject}. Before that, it is necessary that {object}"
      xReact: *result
      xReason: *reason
      xWant: *result
    size: {relations: 15, train: 5006, dev: 958, test: 4048, tokens_per_triple: 18}
  # For `completion`. Their `size` counts the queries of dev and test.
  lmkbc2022:
    label: LM-KBC 2022
    benchmark: lmkbc
    files:
      train: "{raw_dir}/lmkbc2022/train.jsonl"
      test: "{raw_dir}/lmkbc2022/dev.jsonl" # the answers of its test set are withheld
    downloads:
      - provides: [train]
        sha256: 98de64087e2f1d3710a6062d85cc12a5d77ce925b6386a8b3b5b0c56dd7d1c7c
        urls:
          - https://raw.githubusercontent.com/lm-kbc/dataset2022/85164c92a02398285dee6bbce421e687e3659fc3/data/train.jsonl
      - provides: [test]
        sha256: 74de05ca5001a49c499cc0ef5352faf40b3e15686df434eeb5b596ed756390d9
        urls:
          - https://raw.githubusercontent.com/lm-kbc/dataset2022/85164c92a02398285dee6bbce421e687e3659fc3/data/dev.jsonl
    size: {relations: 12, train: 3053, dev: 240, test: 594, tokens_per_triple: 12}
  physical:
    label: Physical commonsense
    benchmark: physical
    files:
      train: "{raw_dir}/physical/abstract.csv"
      test: "{raw_dir}/physical/abstract-test-object-uids.txt"
      wording: "{raw_dir}/physical/properties.tsv"
    downloads:
      - provides: [train]
        sha256: b278ebac5d3b62dafc6e2783d8c34663873211b6deaeff6397e3aa642bc56c56
        urls:
          - https://raw.githubusercontent.com/mbforbes/physical-commonsense/5604128bf47b8e5903a4eed587c64f3d470571cd/data/pc/abstract.csv
      - provides: [test]
        sha256: 31643728e54bc567b8942eb18d7e15c27302decb2d7e75c00238eb469dae8d02
        urls:
          - https://raw.githubusercontent.com/mbforbes/physical-commonsense/5604128bf47b8e5903a4eed587c64f3d470571cd/data/pc/abstract-test-object-uids.txt
      - provides: [wording]
        sha256: e59416fbcdb7c5decd812d25a885b653a1dda6c75240f835600646a9eaa1c6a2
        urls:
          - https://raw.githubusercontent.com/mbforbes/physical-commonsense/5604128bf47b8e5903a4eed587c64f3d470571cd/data/pc/properties.tsv
    size: {relations: 50, train: 20550, dev: 4100, test: 5150, tokens_per_triple: 12}
  redocred:
    label: Re-DocRED
    benchmark: redocred
    files:
      train: "{raw_dir}/redocred/dev_revised.json"
      test: "{raw_dir}/redocred/test_revised.json"
    downloads:
      - provides: [train]
        sha256: 051ee1d057204a5d08ef5502beacdadf191245b5eaf0e29ec2c607cf002c016f
        urls:
          - https://raw.githubusercontent.com/tonytan48/Re-DocRED/ccfb54f5ddf5836027c87badda10f6dfc56efaac/data/dev_revised.json
      - provides: [test]
        sha256: ea673b7ef91e16510d7eb88863d3903e47318dc5653ef361266f27ae3b84723c
        urls:
          - https://raw.githubusercontent.com/tonytan48/Re-DocRED/ccfb54f5ddf5836027c87badda10f6dfc56efaac/data/test_revised.json
    test_queries: 600
    dev_queries: 300
    size: {relations: 88, train: 2381, dev: 600, test: 2800, tokens_per_triple: 12}
  country-codes:
    label: Country codes
    file: "{raw_dir}/sheets/country-codes.csv"
    downloads:
      - provides: [train]
        sha256: 67b009b529330b0a6043551189f43faa785c9c3cc0011ad2bdb4eac876356c43
        urls:
          - https://raw.githubusercontent.com/datasets/country-codes/caa72d1e0e5af8876c170bb36a9e4d64a01bba88/data/country-codes.csv
    size: {relations: 31, train: 12454, dev: 630, test: 700, tokens_per_triple: 12}
  periodic:
    label: The periodic table
    file: "{raw_dir}/sheets/periodic.csv"
    downloads:
      - provides: [train]
        sha256: 13b2829d58755e1a4b65fbdb8945f085c7623c6812258e95f8c01025615d9c3e
        urls:
          - https://raw.githubusercontent.com/Bowserinator/Periodic-Table-JSON/ea41119626581350fdcdd9c873de233645a43023/PeriodicTableCSV.csv
    size: {relations: 26, train: 3696, dev: 250, test: 280, tokens_per_triple: 12}
  starwars:
    label: Star Wars characters
    file: "{raw_dir}/sheets/starwars.csv"
    downloads:
      - provides: [train]
        sha256: 25fa0631666bae853d161cba9698080731479fc7970eeae32d19bb82ba446885
        urls:
          - https://raw.githubusercontent.com/tidyverse/dplyr/d5e94e7fa8fd4a5f79c1a707d1842216bb4c691f/data-raw/starwars.csv
    size: {relations: 13, train: 1000, dev: 80, test: 90, tokens_per_triple: 12}

# ---- Tables and figures: each name is a target ----------------------------------------------------

tables:
  table2:
    title: Perplexity and BLEU-2
    metrics: [perplexity, bleu2]
    datasets: [conceptnet, atomic]
    shots: [5, 20, 40, 160, 320, full]
    rows:
      - {model: gpt2, variant: comet}
      - {model: gpt2, variant: ecbrf}
      - {model: bart, variant: comet}
      - {model: bart, variant: ecbrf}
      - {model: bart, variant: random_mask}
      - {model: bart, variant: no_reverse}
      - {model: bart, variant: random_retrieval}
    notes:
      - >-
        The paper's GPT-2 rows do not compare with ours: its released code hides an object's
        earlier tokens from the model.
  table5:
    title: Novelty of the generations
    metrics: [novel_triples, novel_objects, unique_objects]
    datasets: [conceptnet, atomic]
    shots: [20, 160, full]
    rows:
      - {model: bart, variant: comet}
      - {model: bart, variant: ecbrf, shots: [20]}
      - {model: bart, variant: random_mask, shots: [160, full]}
  table7:
    title: What the cases' subjects, the prompts and a larger case base add
    metrics: [perplexity, bleu2]
    datasets: [conceptnet]
    shots: [40]
    rows:
      - {model: bart, variant: ecbrf}
      - {model: bart, variant: only_object}
      - {model: bart, variant: no_prompt}
      - {model: bart, variant: larger_case_base}
  beyond:
    title: Controls, a retriever that learns, and the best recipe
    metrics:
      [perplexity, bleu2, exact, bleu2_seen, bleu2_unseen, queries_seen, copied, novel_triples,
       unique_objects, accuracy]
    accuracy_on: [conceptnet]
    datasets: [conceptnet, atomic]
    shots: [40]
    rows:
      - {model: none, variant: constant}
      - {model: none, variant: copy}
      - {model: bart, variant: untrained}
      - {model: bart, variant: ecbrf}
      - {model: bart, variant: end_to_end}
      - {model: smollm2, variant: best}
      - {model: smollm2, variant: best_without_cases}
      - {model: smollm2_360m, variant: best_untrained}
      - {model: smollm2_1.7b, variant: best_untrained}
      - {model: smollm2_1.7b, variant: best_lora}
      - {model: smollm2_1.7b, variant: best_lora_without_cases}
    notes:
      - The best recipe has a schedule of its own in every set-up, and samples where BART is greedy.
      - ConceptNet and ATOMIC are public, and may be among SmolLM2's pretraining texts.

sweeps: {} # a setting's values, compared on dev; docs/guides/extending.md has an example
metrics: {} # your own, beside ours

claims:
  claims:
    title: The paper's findings, tested
    datasets: [conceptnet, atomic]
    findings:
      cases_help:
        text: Cases help
        meaning: Does ECBRF beat COMET, the same model without cases?
        better: ecbrf
        than: comet
        models: [bart, gpt2]
        shots: &all_sizes [5, 20, 40, 160, 320, full]
        metrics: &headline [perplexity, bleu2]
      more_with_little_data:
        text: Cases help more with little data
        meaning: Is ECBRF's lead over COMET larger at 5-shot than at 40?
        better: ecbrf
        than: comet
        models: [bart, gpt2]
        shots: [5]
        more_than_at: 40
        metrics: *headline
      mask_helps:
        text: The random mask helps from 160-shot
        meaning: Does it pay to hide the cases in some training examples?
        better: random_mask
        than: ecbrf
        models: [bart]
        shots: [160, 320, full]
        metrics: *headline
      reversal_helps:
        text: The reversed order helps
        meaning: Does it pay to put the most similar case last?
        better: ecbrf
        than: no_reverse
        models: [bart]
        shots: *all_sizes
        metrics: *headline
      retrieval_helps:
        text: Retrieval beats random cases
        meaning: Do similar cases help more than others?
        better: ecbrf
        than: random_retrieval
        models: [bart]
        shots: *all_sizes
        metrics: *headline
      larger_case_base_helps:
        text: A larger case base helps
        meaning: Does it pay to take cases from more triples than were trained on?
        better: larger_case_base
        than: ecbrf
        models: [bart]
        datasets: [conceptnet]
        shots: [40]
        metrics: *headline
      novelty_rises:
        text: Cases raise novelty
        meaning: Does ECBRF more often write a triple that the dataset lacks?
        better: ecbrf
        better_at: [{variant: random_mask, shots: [160, 320, full]}] # as in Table 5
        than: comet
        models: [bart]
        shots: [20, 40, 160, full]
        metrics: [novel_triples]

examples:
  table4:
    title: Queries on which the two systems' BLEU-2 differs most
    choose: bleu_gap
    count: 6
    datasets: [conceptnet, atomic]
    shots: [40]
    rows:
      - {model: bart, variant: comet}
      - {model: bart, variant: ecbrf}
  table6:
    title: Generations and the cases behind them
    choose: random
    count: 6
    datasets: [conceptnet, atomic]
    shots: [40]
    rows:
      - {model: bart, variant: comet}
      - {model: bart, variant: ecbrf}

ratings:
  table3:
    title: Human evaluation
    queries: 100
    seed: 0
    datasets: [conceptnet, atomic]
    shots: [20, 160, full]
    rows:
      - {model: bart, variant: comet}
      - {model: bart, variant: ecbrf, shots: [20]}
      - {model: bart, variant: random_mask, shots: [160, full]}

figures:
  figure2:
    title: The number of cases and the random mask
    metrics: [perplexity, bleu2]
    dataset: conceptnet
    model: bart
    panels:
      - x_label: Cases
        shots: 40
        points: {comet: 0, cases_1: 1, cases_2: 2, ecbrf: 3, cases_4: 4, cases_5: 5}
      - x_label: Mask probability
        shots: 320
        points:
          {ecbrf: 0, mask_10: 0.1, random_mask: 0.3, mask_50: 0.5, mask_70: 0.7, mask_90: 0.9, comet: 1}

# ---- The second paper: many new objects for each query --------------------------------------------

harvest:
  title: Harvested triples
  dataset: conceptnet
  model: gpt2_xl
  queries: {split: train, count: null}
  shards: null # jobs side by side; with null, one for every 4,000 queries
  seed: 1
  contexts: {retriever: minilm, least: 3, most: 5}
  tuning:
    method: prefix
    prefix_tokens: 20
    prefix_text: Here is a list of short, simple facts that everybody knows to be true about everyday things and activities.
    texts: null
    dev_texts: 600
  training:
    learning_rate: 2.0e-2
    weight_decay: 0
    max_gradient_norm: 1
    batch_size: 8
    warmup_steps: 10
    decay: constant
    epochs: null # until the dev loss stops falling
    min_steps: 0
    evaluate_every: 500
    patience: 6
    precision: auto
  search: {method: diverse, beams: 20, penalty: 1, break_share: 0.1, orders: 3, max_new_tokens: 8}
  filter: {keep: 1, min_score: null, tidy: false}
  rows:
    [pretrained, fine_tuned, prefix_beam, prefix_dbs, prefix_pdbs, prefix_pdbs_filtered, prefix_pdbs_tidied]
  variants:
    pretrained: {label: "Pretrained, p-DBS", tuning: {method: none}}
    fine_tuned: {label: "Fine-tuned, p-DBS", tuning: {method: full}, training: {learning_rate: 5.0e-5}}
    prefix_pdbs: {label: "Prefix, p-DBS"}
    prefix_beam: {label: "Prefix, beam search", search: {method: beam}}
    prefix_dbs: {label: "Prefix, DBS", search: {break_share: 1}}
    prefix_pdbs_filtered: {label: "Prefix, p-DBS, filter", filter: {keep: 0.83}}
    prefix_pdbs_tidied: {label: "Prefix, p-DBS, filter, tidied", filter: {keep: 0.83, tidy: true}}
    # Beyond the paper. presets/verified.yaml adds these two to the rows.
    untuned: &untuned
      label: Untuned, sampled, tidied
      model: smollm2_1.7b
      precision: fastest
      contexts: {least: 5, most: 5}
      tuning: {method: none}
      sampling: {samples: 24, top_k: 50}
      filter: {tidy: true}
    untuned_verified:
      <<: *untuned
      label: Untuned, sampled, tidied, verified
      verified: {most: null, min_confidence: 0.78}
  labelling:
    rows: [prefix_pdbs_filtered, untuned, untuned_verified]
    triples: 200
    seed: 0
    criterion: >-
      A triple is true if most people would agree that it holds in general, or typically, for a
      common sense of its subject and under this relation, and if its object says more than the
      subject does. It is false if it holds only in odd cases, fits another relation and not this
      one, restates its subject, is so vague that it fits almost any subject, or is garbled or
      unfinished. Word endings and missing articles do not count against it.
  departures: []
  recipe: untuned_verified # `ckbc harvest`
  command: # `ckbc harvest --tune`
    model: gpt2
    dev_share: 0.05
    tuning: {texts: 1200, dev_texts: 100}
    training: {decay: linear, epochs: 1, min_steps: 40, evaluate_every: 25, patience: 2}
    filter: {keep: 0.83, tidy: true}

critic:
  encoder: sentence-transformers/all-MiniLM-L12-v2
  seed: 1
  triples: 48000 # ConceptNet's file starts with its best attested triples
  held_out_triples: 1200
  negatives:
    random_subject: 22
    random_object: 14
    object_of_the_relation: 18
    other_relation: 30
    swapped: 8
    repeated: 4
    run_on: 4
  training:
    learning_rate: 1.5e-4
    weight_decay: 0
    max_gradient_norm: 1
    batch_size: 32
    warmup_steps: 50
    decay: linear
    epochs: 1
    min_steps: 200
    evaluate_every: 250
    patience: 6
    precision: auto

judge:
  url: null # any OpenAI-compatible address; with null there is no Score
  model: null # its name there
  key_variable: CKBC_JUDGE_KEY
  triples: 500
  requests_per_minute: 60

# ---- A knowledge base of your own -----------------------------------------------------------------

complete: # `ckbc complete KB`, with no training
  model: smollm2_1.7b_instruct
  smaller: [smollm2_360m_instruct, smollm2]
  variant: best_untrained
  # These change the variant's settings.
  cases: {retriever: minilm}
  decoding: {choose: likeliest, max_new_tokens: 32}

verify:
  model: smollm2_1.7b_instruct
  seed: 1
  examples: 200
  precision: fastest

verification: # a target; presets/verified.yaml adds it to the outputs
  title: Confidences against labels
  dataset: ckbp2
  kb: conceptnet
  rows: [critic, no_labels, dev_labels]
  variants:
    critic: {label: The critic, judge: critic}
    no_labels: {label: "The verifier, no labels"}
    dev_labels: {label: "The verifier, with the dev labels", labels: true}
  departures: []

completion: # a target; presets/completion.yaml runs it
  title: Filled cells against people's answers
  datasets: [lmkbc2022, physical, redocred, country-codes, periodic, starwars]
  audited: [country-codes, periodic, starwars]
  rows: [commonest, similar_row, random_forest, fill, best_passage, fill_with_docs, audit]
  variants:
    commonest: {label: The commonest value, method: commonest}
    similar_row: {label: The most similar row, method: similar_row}
    random_forest: {label: A random forest, method: random_forest}
    fill: {label: ckbc fill, method: fill}
    best_passage: {label: The best passage's greedy answer, method: best_passage}
    fill_with_docs: {label: ckbc fill --docs, method: fill_with_docs}
    audit: {label: An audit, method: audit}
  hidden: 0.1
  planted_errors: 10
  seed: 0
  shards: 4 # also of the target `fill`
  departures: []

fill: # `ckbc fill` and `ckbc backtest`, with the model and the retriever of `complete`
  objects: null
  spare_objects: 4
  own_facts: 4
  similar_rows: 3
  tested: 24
  reader: smollm3_3b
  min_confidence: 0.7
  precision: fastest

fit:
  model: smollm2
  variant: best
  seed: 1
  dev_share: 0.05
  scored_share: 0.12
  most_held_out: 1000
  most_steps_between_evaluations: 1000
  # These change the variant's settings.
  cases: {retriever: minilm}
  training: {min_steps: 40}
  decoding: {choose: likeliest, max_new_tokens: 32}
  lora: # and with --lora, these
    training: {learning_rate: 3.0e-4, lora_rank: 8}
    decoding: {precision: auto}
