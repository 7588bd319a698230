verify_checksums: true
outputs:
- table2
- table5
- claims
seeds:
- 1
- 2
- 3
setup: The paper's schedule, on its own samples
departures: []
cases:
  count: 3
  source: retrieved
  retriever: minilm
  scope: relation
  mask_probability: 0.0
  test_base: sample
  learning:
    sets: 2
    temperature: null
    refresh_every: 50
prompt:
  opening: 'Here are some similar cases to infer from:'
  closing: 'From the similar cases we can infer that:'
  case: '{subject} | {relation} | {object};'
  query: '{subject} | {relation} |'
  nearest_last: true
  lines: false
training:
  learning_rate: 1.0e-05
  weight_decay: 0.0
  max_gradient_norm: 1.0
  batch_size: 16
  warmup_steps: 200
  decay: constant
  epochs: null
  min_steps: 0
  evaluate_every: epoch
  patience: 6
  precision: auto
decoding:
  method: generate
  top_k: 1
  samples: 1
  beams: 1
  max_new_tokens: 32
  require_word: false
  avoid_subject: false
schedule:
- training:
    evaluate_every: 30
    warmup_steps: 60
  shots:
  - 5
- training:
    evaluate_every: 240
  shots:
  - 40
- training:
    batch_size: 32
    learning_rate: 0.0001
    decay: linear
    epochs: 1
    evaluate_every: 250
  shots:
  - full
variants:
  comet:
    cases:
      count: 0
    label: COMET
  ecbrf:
    label: ECBRF
  random_mask:
    cases:
      mask_probability: 0.3
    label: ECBRF with random mask
  no_reverse:
    prompt:
      nearest_last: false
    label: ECBRF without reversed order
  random_retrieval:
    cases:
      source: random
    label: ECBRF with random cases
  only_object:
    prompt:
      case: '{object};'
    label: ECBRF with objects only
  no_prompt:
    prompt:
      opening: ''
      closing: ''
    label: ECBRF without prompts
  larger_case_base:
    cases:
      test_base: full
    label: ECBRF with the full case base
  end_to_end:
    cases:
      source: learned
    label: ECBRF with a retriever that learns
  untrained:
    training:
      epochs: 0
    label: Untrained, with cases
  copy:
    decoding:
      method: copy
    label: Copy the nearest case
  constant:
    cases:
      count: 0
    decoding:
      method: constant
    label: A constant for each relation
  best:
    cases:
      count: 5
    prompt:
      opening: ''
      closing: ''
      case: '{sentence}'
      query: '{sentence}'
      lines: true
    training:
      learning_rate: 0.0001
      batch_size: 8
      warmup_steps: 10
      decay: linear
      epochs: 1
      min_steps: 0
      evaluate_every: epoch
    decoding:
      top_k: 10
      samples: 32
      max_new_tokens: 10
      require_word: true
      avoid_subject: true
    label: Best recipe
  best_without_cases:
    cases:
      count: 0
    prompt:
      opening: ''
      closing: ''
      case: '{sentence}'
      query: '{sentence}'
      lines: true
    training:
      learning_rate: 0.0001
      batch_size: 8
      warmup_steps: 10
      decay: linear
      epochs: 1
      min_steps: 0
      evaluate_every: epoch
    decoding:
      top_k: 10
      samples: 32
      max_new_tokens: 10
      require_word: true
      avoid_subject: true
    label: Best recipe without cases
  best_untrained:
    cases:
      count: 5
    prompt:
      opening: ''
      closing: ''
      case: '{sentence}'
      query: '{sentence}'
      lines: true
    training:
      learning_rate: 0.0001
      batch_size: 8
      warmup_steps: 10
      decay: linear
      epochs: 0
      min_steps: 0
      evaluate_every: epoch
    decoding:
      top_k: 10
      samples: 32
      max_new_tokens: 10
      require_word: true
      avoid_subject: true
      precision: auto
    label: Best recipe, untrained
  best_lora:
    cases:
      count: 5
    prompt:
      opening: ''
      closing: ''
      case: '{sentence}'
      query: '{sentence}'
      lines: true
    training:
      learning_rate: 0.0003
      batch_size: 8
      warmup_steps: 10
      decay: linear
      epochs: 1
      min_steps: 0
      evaluate_every: epoch
      lora_rank: 8
    decoding:
      top_k: 10
      samples: 32
      max_new_tokens: 10
      require_word: true
      avoid_subject: true
      precision: auto
    label: Best recipe with LoRA
  best_lora_without_cases:
    cases:
      count: 0
    prompt:
      opening: ''
      closing: ''
      case: '{sentence}'
      query: '{sentence}'
      lines: true
    training:
      learning_rate: 0.0003
      batch_size: 8
      warmup_steps: 10
      decay: linear
      epochs: 1
      min_steps: 0
      evaluate_every: epoch
      lora_rank: 8
    decoding:
      top_k: 10
      samples: 32
      max_new_tokens: 10
      require_word: true
      avoid_subject: true
      precision: auto
    label: Best recipe with LoRA, without cases
  cases_1:
    cases:
      count: 1
    label: ECBRF with 1 case
  cases_2:
    cases:
      count: 2
    label: ECBRF with 2 cases
  cases_4:
    cases:
      count: 4
    label: ECBRF with 4 cases
  cases_5:
    cases:
      count: 5
    label: ECBRF with 5 cases
  mask_10:
    cases:
      mask_probability: 0.1
    label: ECBRF with a mask of 0.1
  mask_50:
    cases:
      mask_probability: 0.5
    label: ECBRF with a mask of 0.5
  mask_70:
    cases:
      mask_probability: 0.7
    label: ECBRF with a mask of 0.7
  mask_90:
    cases:
      mask_probability: 0.9
    label: ECBRF with a mask of 0.9
models:
  bart:
    label: BART
    name: facebook/bart-base
    size:
      parameters: 140.0
      per_input_token: 50.0
  gpt2:
    training:
      batch_size: 8
    decoding:
      top_k: 50
      require_word: true
    label: GPT-2
    name: openai-community/gpt2
    size:
      parameters: 124.0
      per_input_token: 85.0
  gpt2_xl:
    label: GPT-2 XL
    name: openai-community/gpt2-xl
    size:
      parameters: 1558.0
      per_input_token: 1475.0
  smollm2:
    label: SmolLM2 135M
    name: HuggingFaceTB/SmolLM2-135M-Instruct
    size:
      parameters: 135.0
      per_input_token: 106.0
  smollm2_360m:
    label: SmolLM2 360M
    name: HuggingFaceTB/SmolLM2-360M
    size:
      parameters: 362.0
      per_input_token: 315.0
  smollm2_1.7b:
    label: SmolLM2 1.7B
    name: HuggingFaceTB/SmolLM2-1.7B
    size:
      parameters: 1711.0
      per_input_token: 1611.0
  smollm2_360m_instruct:
    label: SmolLM2 360M Instruct
    name: HuggingFaceTB/SmolLM2-360M-Instruct
    size:
      parameters: 362.0
      per_input_token: 315.0
  smollm2_1.7b_instruct:
    label: SmolLM2 1.7B Instruct
    name: HuggingFaceTB/SmolLM2-1.7B-Instruct
    size:
      parameters: 1711.0
      per_input_token: 1611.0
  smollm3_3b:
    label: SmolLM3 3B
    name: HuggingFaceTB/SmolLM3-3B
    size:
      parameters: 3075.0
      per_input_token: 2812.0
retrievers:
  dpr:
    kind: dpr
    name: facebook/dpr-question_encoder-single-nq-base
    case_encoder: facebook/dpr-ctx_encoder-single-nq-base
  minilm:
    kind: sentence_transformer
    name: sentence-transformers/all-MiniLM-L6-v2
  e5:
    kind: sentence_transformer
    name: intfloat/e5-small-v2
    query_prompt: 'query: '
    case_prompt: 'query: '
shots_per: relation
held_out:
  dev: 0.1
  test: 0.1
  seed: 0
datasets:
  conceptnet:
    label: ConceptNet
    files:
      train: '{raw_dir}/conceptnet/train100k.txt.gz'
      dev: '{raw_dir}/conceptnet/dev1.txt.gz'
      test: '{raw_dir}/conceptnet/test.txt.gz'
      dev2: '{raw_dir}/conceptnet/dev2.txt.gz'
    downloads:
    - provides:
      - train
      sha256: a44a27fc0c6f5d4a426a935cdb6c02c101efba69f34346b0b627ee7c7d17a64e
      urls:
      - https://home.ttic.edu/~kgimpel/comsense_resources/train100k.txt.gz
      - https://raw.githubusercontent.com/KhinePisi/ckbc/1f02ad7cd4710c8a3efed57acb52fdfd26db4ee8/train100k.txt.gz
    - provides:
      - dev
      sha256: b101d1b27d1862190674470911326297d0de5df58a36a2acd6c0f17b289a90fc
      urls:
      - https://home.ttic.edu/~kgimpel/comsense_resources/dev1.txt.gz
      - https://raw.githubusercontent.com/KhinePisi/ckbc/1f02ad7cd4710c8a3efed57acb52fdfd26db4ee8/dev1.txt.gz
    - provides:
      - test
      sha256: 27496137c75751ef76b4a76429c948e626fea9366b5b11f71a1677d0ce26e141
      urls:
      - https://home.ttic.edu/~kgimpel/comsense_resources/test.txt.gz
      - https://raw.githubusercontent.com/KhinePisi/ckbc/1f02ad7cd4710c8a3efed57acb52fdfd26db4ee8/test.txt.gz
    - provides:
      - dev2
      sha256: fd3c7a41dd280581de03c1b62197fd1af5c1f810846dfed048d71f2cebd13ded
      urls:
      - https://home.ttic.edu/~kgimpel/comsense_resources/dev2.txt.gz
      - https://raw.githubusercontent.com/KhinePisi/ckbc/1f02ad7cd4710c8a3efed57acb52fdfd26db4ee8/dev2.txt.gz
    strip_closing_stops: true
    official_train_tuples: 100000
    samples: '{workflow}/presets/conceptnet_samples.json'
    size:
      relations: 34
      train: 100000
      dev: 600
      test: 1200
      tokens_per_triple: 8.0
  atomic:
    training:
      batch_size: 32
    label: ATOMIC
    files:
      train: '{raw_dir}/atomic/v4_atomic_trn.csv'
      dev: '{raw_dir}/atomic/v4_atomic_dev.csv'
      test: '{raw_dir}/atomic/v4_atomic_tst.csv'
    downloads:
    - provides:
      - train
      - dev
      - test
      archive: true
      sha256: f22779944e6613044d530875dd9592a333be2e3cb83d25493b36bba7c59b2ba9
      urls:
      - https://storage.googleapis.com/ai2-mosaic/public/atomic/v1.0/atomic_data.tgz
      - https://maartensap.com/atomic/data/atomic_data.tgz
    official_train_tuples: 709996
    few_shot_dev: 100
    size:
      relations: 9
      train: 600000
      dev: 66493
      test: 72873
      tokens_per_triple: 18.0
  ckbp2:
    label: CKBP v2
    file: '{raw_dir}/ckbp2/ckbp2.0.csv'
    split_column:
      name: split
      dev: dev
      test: tst
    downloads:
    - provides:
      - train
      sha256: d41968485104893da8ea15a6556073967808bbe6e615fdf183403c6ca8072c8c
      urls:
      - https://raw.githubusercontent.com/HKUST-KnowComp/ConstraintChecker/799b2cb06b5e5226a5c9e9e1adb6b89a32984f26/prompting_data/ckbp2.0.csv
    templates:
      Causes: '{subject}. As a result, {object}'
      HasSubEvent: '{subject}. Meanwhile, {object}'
      HinderedBy: '{subject}. This is prevented if {object}'
      isAfter: '{subject}. Before that, {object}'
      isBefore: '{subject}. After that, {object}'
      oEffect: '{subject}. As a result, {object}'
      oReact: '{subject}. As a result, {object}'
      oWant: '{subject}. As a result, {object}'
      xAttr: '{subject}. This shows that {object}'
      xEffect: '{subject}. As a result, {object}'
      xIntent: '{subject}, because {object}'
      xNeed: '{subject}. Before that, it is necessary that {object}'
      xReact: '{subject}. As a result, {object}'
      xReason: '{subject}, because {object}'
      xWant: '{subject}. As a result, {object}'
    size:
      relations: 15
      train: 5006
      dev: 958
      test: 4048
      tokens_per_triple: 18.0
  lmkbc2022:
    label: LM-KBC 2022
    files:
      train: '{raw_dir}/lmkbc2022/train.jsonl'
      test: '{raw_dir}/lmkbc2022/dev.jsonl'
    benchmark: lmkbc
    downloads:
    - provides:
      - train
      sha256: 98de64087e2f1d3710a6062d85cc12a5d77ce925b6386a8b3b5b0c56dd7d1c7c
      urls:
      - https://raw.githubusercontent.com/lm-kbc/dataset2022/85164c92a02398285dee6bbce421e687e3659fc3/data/train.jsonl
    - provides:
      - test
      sha256: 74de05ca5001a49c499cc0ef5352faf40b3e15686df434eeb5b596ed756390d9
      urls:
      - https://raw.githubusercontent.com/lm-kbc/dataset2022/85164c92a02398285dee6bbce421e687e3659fc3/data/dev.jsonl
    size:
      relations: 12
      train: 3053
      dev: 240
      test: 594
      tokens_per_triple: 12.0
  physical:
    label: Physical commonsense
    files:
      train: '{raw_dir}/physical/abstract.csv'
      test: '{raw_dir}/physical/abstract-test-object-uids.txt'
      wording: '{raw_dir}/physical/properties.tsv'
    benchmark: physical
    downloads:
    - provides:
      - train
      sha256: b278ebac5d3b62dafc6e2783d8c34663873211b6deaeff6397e3aa642bc56c56
      urls:
      - https://raw.githubusercontent.com/mbforbes/physical-commonsense/5604128bf47b8e5903a4eed587c64f3d470571cd/data/pc/abstract.csv
    - provides:
      - test
      sha256: 31643728e54bc567b8942eb18d7e15c27302decb2d7e75c00238eb469dae8d02
      urls:
      - https://raw.githubusercontent.com/mbforbes/physical-commonsense/5604128bf47b8e5903a4eed587c64f3d470571cd/data/pc/abstract-test-object-uids.txt
    - provides:
      - wording
      sha256: e59416fbcdb7c5decd812d25a885b653a1dda6c75240f835600646a9eaa1c6a2
      urls:
      - https://raw.githubusercontent.com/mbforbes/physical-commonsense/5604128bf47b8e5903a4eed587c64f3d470571cd/data/pc/properties.tsv
    size:
      relations: 50
      train: 20550
      dev: 4100
      test: 5150
      tokens_per_triple: 12.0
  redocred:
    label: Re-DocRED
    files:
      train: '{raw_dir}/redocred/dev_revised.json'
      test: '{raw_dir}/redocred/test_revised.json'
    benchmark: redocred
    downloads:
    - provides:
      - train
      sha256: 051ee1d057204a5d08ef5502beacdadf191245b5eaf0e29ec2c607cf002c016f
      urls:
      - https://raw.githubusercontent.com/tonytan48/Re-DocRED/ccfb54f5ddf5836027c87badda10f6dfc56efaac/data/dev_revised.json
    - provides:
      - test
      sha256: ea673b7ef91e16510d7eb88863d3903e47318dc5653ef361266f27ae3b84723c
      urls:
      - https://raw.githubusercontent.com/tonytan48/Re-DocRED/ccfb54f5ddf5836027c87badda10f6dfc56efaac/data/test_revised.json
    test_queries: 600
    dev_queries: 300
    size:
      relations: 88
      train: 2381
      dev: 600
      test: 2800
      tokens_per_triple: 12.0
  country-codes:
    label: Country codes
    file: '{raw_dir}/sheets/country-codes.csv'
    downloads:
    - provides:
      - train
      sha256: 67b009b529330b0a6043551189f43faa785c9c3cc0011ad2bdb4eac876356c43
      urls:
      - https://raw.githubusercontent.com/datasets/country-codes/caa72d1e0e5af8876c170bb36a9e4d64a01bba88/data/country-codes.csv
    size:
      relations: 31
      train: 12454
      dev: 630
      test: 700
      tokens_per_triple: 12.0
  periodic:
    label: The periodic table
    file: '{raw_dir}/sheets/periodic.csv'
    downloads:
    - provides:
      - train
      sha256: 13b2829d58755e1a4b65fbdb8945f085c7623c6812258e95f8c01025615d9c3e
      urls:
      - https://raw.githubusercontent.com/Bowserinator/Periodic-Table-JSON/ea41119626581350fdcdd9c873de233645a43023/PeriodicTableCSV.csv
    size:
      relations: 26
      train: 3696
      dev: 250
      test: 280
      tokens_per_triple: 12.0
  starwars:
    label: Star Wars characters
    file: '{raw_dir}/sheets/starwars.csv'
    downloads:
    - provides:
      - train
      sha256: 25fa0631666bae853d161cba9698080731479fc7970eeae32d19bb82ba446885
      urls:
      - https://raw.githubusercontent.com/tidyverse/dplyr/d5e94e7fa8fd4a5f79c1a707d1842216bb4c691f/data-raw/starwars.csv
    size:
      relations: 13
      train: 1000
      dev: 80
      test: 90
      tokens_per_triple: 12.0
tables:
  table2:
    title: Perplexity and BLEU-2
    datasets:
    - conceptnet
    - atomic
    shots:
    - 5
    - 20
    - 40
    - 160
    - 320
    - full
    rows:
    - model: bart
      variant: comet
    - model: bart
      variant: ecbrf
    - model: bart
      variant: random_mask
      shots:
      - full
    metrics:
    - perplexity
    - bleu2
    notes:
    - 'The paper''s GPT-2 rows do not compare with ours: its released code hides an object''s earlier
      tokens from the model.'
  table5:
    title: Novelty of the generations
    datasets:
    - conceptnet
    - atomic
    shots:
    - 20
    - 160
    - full
    rows:
    - model: bart
      variant: comet
    - model: bart
      variant: ecbrf
      shots:
      - 20
    - model: bart
      variant: random_mask
      shots:
      - 160
      - full
    metrics:
    - novel_triples
    - novel_objects
    - unique_objects
  table7:
    title: What the cases' subjects, the prompts and a larger case base add
    datasets:
    - conceptnet
    shots:
    - 40
    rows:
    - model: bart
      variant: ecbrf
    - model: bart
      variant: only_object
    - model: bart
      variant: no_prompt
    - model: bart
      variant: larger_case_base
    metrics:
    - perplexity
    - bleu2
  beyond:
    title: Controls, a retriever that learns, and the best recipe
    datasets:
    - conceptnet
    - atomic
    shots:
    - 40
    rows:
    - model: none
      variant: constant
    - model: none
      variant: copy
    - model: bart
      variant: untrained
    - model: bart
      variant: ecbrf
    - model: bart
      variant: end_to_end
    - model: smollm2
      variant: best
    - model: smollm2
      variant: best_without_cases
    - model: smollm2_360m
      variant: best_untrained
    - model: smollm2_1.7b
      variant: best_untrained
    - model: smollm2_1.7b
      variant: best_lora
    - model: smollm2_1.7b
      variant: best_lora_without_cases
    metrics:
    - perplexity
    - bleu2
    - exact
    - bleu2_seen
    - bleu2_unseen
    - queries_seen
    - copied
    - novel_triples
    - unique_objects
    - accuracy
    accuracy_on:
    - conceptnet
    notes:
    - The best recipe has a schedule of its own in every set-up, and samples where BART is greedy.
    - ConceptNet and ATOMIC are public, and may be among SmolLM2's pretraining texts.
sweeps: {}
metrics: {}
claims:
  claims:
    title: The paper's findings, tested
    datasets:
    - conceptnet
    - atomic
    findings:
      cases_help:
        text: Cases help
        meaning: Does ECBRF beat COMET, the same model without cases?
        better: ecbrf
        than: comet
        models:
        - bart
        - gpt2
        shots:
        - 5
        - 20
        - 40
        - 160
        - 320
        - full
        metrics:
        - perplexity
        - bleu2
      more_with_little_data:
        text: Cases help more with little data
        meaning: Is ECBRF's lead over COMET larger at 5-shot than at 40?
        better: ecbrf
        than: comet
        models:
        - bart
        - gpt2
        shots:
        - 5
        more_than_at: 40
        metrics:
        - perplexity
        - bleu2
      mask_helps:
        text: The random mask helps from 160-shot
        meaning: Does it pay to hide the cases in some training examples?
        better: random_mask
        than: ecbrf
        models:
        - bart
        shots:
        - 160
        - 320
        - full
        metrics:
        - perplexity
        - bleu2
      reversal_helps:
        text: The reversed order helps
        meaning: Does it pay to put the most similar case last?
        better: ecbrf
        than: no_reverse
        models:
        - bart
        shots:
        - 5
        - 20
        - 40
        - 160
        - 320
        - full
        metrics:
        - perplexity
        - bleu2
      retrieval_helps:
        text: Retrieval beats random cases
        meaning: Do similar cases help more than others?
        better: ecbrf
        than: random_retrieval
        models:
        - bart
        shots:
        - 5
        - 20
        - 40
        - 160
        - 320
        - full
        metrics:
        - perplexity
        - bleu2
      larger_case_base_helps:
        text: A larger case base helps
        meaning: Does it pay to take cases from more triples than were trained on?
        better: larger_case_base
        than: ecbrf
        models:
        - bart
        shots:
        - 40
        datasets:
        - conceptnet
        metrics:
        - perplexity
        - bleu2
      novelty_rises:
        text: Cases raise novelty
        meaning: Does ECBRF more often write a triple that the dataset lacks?
        better: ecbrf
        better_at:
        - variant: random_mask
          shots:
          - 160
          - 320
          - full
        than: comet
        models:
        - bart
        shots:
        - 20
        - 40
        - 160
        - full
        metrics:
        - novel_triples
examples:
  table4:
    title: Queries on which the two systems' BLEU-2 differs most
    datasets:
    - conceptnet
    - atomic
    shots:
    - 40
    rows:
    - model: bart
      variant: comet
    - model: bart
      variant: ecbrf
    choose: bleu_gap
    count: 6
  table6:
    title: Generations and the cases behind them
    datasets:
    - conceptnet
    - atomic
    shots:
    - 40
    rows:
    - model: bart
      variant: comet
    - model: bart
      variant: ecbrf
    choose: random
    count: 6
ratings:
  table3:
    title: Human evaluation
    datasets:
    - conceptnet
    - atomic
    shots:
    - 20
    - 160
    - full
    rows:
    - model: bart
      variant: comet
    - model: bart
      variant: ecbrf
      shots:
      - 20
    - model: bart
      variant: random_mask
      shots:
      - 160
      - full
    queries: 100
    seed: 0
figures:
  figure2:
    title: The number of cases and the random mask
    metrics:
    - perplexity
    - bleu2
    dataset: conceptnet
    model: bart
    panels:
    - x_label: Cases
      shots: 40
      points:
        comet: 0.0
        cases_1: 1.0
        cases_2: 2.0
        ecbrf: 3.0
        cases_4: 4.0
        cases_5: 5.0
    - x_label: Mask probability
      shots: 320
      points:
        ecbrf: 0.0
        mask_10: 0.1
        random_mask: 0.3
        mask_50: 0.5
        mask_70: 0.7
        mask_90: 0.9
        comet: 1.0
harvest:
  seed: 1
  contexts:
    retriever: minilm
    least: 3
    most: 5
  tuning:
    method: prefix
    prefix_tokens: 20
    prefix_text: Here is a list of short, simple facts that everybody knows to be true about everyday
      things and activities.
    texts: null
    dev_texts: 600
  training:
    learning_rate: 0.02
    weight_decay: 0.0
    max_gradient_norm: 1.0
    batch_size: 8
    warmup_steps: 10
    decay: constant
    epochs: null
    min_steps: 0
    evaluate_every: 500
    patience: 6
    precision: auto
  search:
    method: diverse
    beams: 20
    penalty: 1.0
    break_share: 0.1
    orders: 3
    max_new_tokens: 8
  filter:
    keep: 1.0
    min_score: null
    tidy: false
  title: Harvested triples
  dataset: conceptnet
  model: gpt2_xl
  queries:
    split: train
    count: null
  rows:
  - pretrained
  - fine_tuned
  - prefix_beam
  - prefix_dbs
  - prefix_pdbs
  - prefix_pdbs_filtered
  - prefix_pdbs_tidied
  variants:
    pretrained:
      tuning:
        method: none
      label: Pretrained, p-DBS
    fine_tuned:
      tuning:
        method: full
      training:
        learning_rate: 5.0e-05
      label: Fine-tuned, p-DBS
    prefix_pdbs:
      label: Prefix, p-DBS
    prefix_beam:
      search:
        method: beam
      label: Prefix, beam search
    prefix_dbs:
      search:
        break_share: 1
      label: Prefix, DBS
    prefix_pdbs_filtered:
      filter:
        keep: 0.83
      label: Prefix, p-DBS, filter
    prefix_pdbs_tidied:
      filter:
        keep: 0.83
        tidy: true
      label: Prefix, p-DBS, filter, tidied
    untuned:
      contexts:
        least: 5
        most: 5
      tuning:
        method: none
      filter:
        tidy: true
      label: Untuned, sampled, tidied
      model: smollm2_1.7b
      precision: fastest
      sampling:
        samples: 24
        top_k: 50
    untuned_verified:
      contexts:
        least: 5
        most: 5
      tuning:
        method: none
      filter:
        tidy: true
      label: Untuned, sampled, tidied, verified
      model: smollm2_1.7b
      precision: fastest
      sampling:
        samples: 24
        top_k: 50
      verified:
        most: null
        min_confidence: 0.78
  labelling:
    rows:
    - prefix_pdbs_filtered
    - untuned
    - untuned_verified
    triples: 200
    seed: 0
    criterion: A triple is true if most people would agree that it holds in general, or typically, for
      a common sense of its subject and under this relation, and if its object says more than the subject
      does. It is false if it holds only in odd cases, fits another relation and not this one, restates
      its subject, is so vague that it fits almost any subject, or is garbled or unfinished. Word endings
      and missing articles do not count against it.
  departures: []
  recipe: untuned_verified
  command:
    tuning:
      texts: 1200
      dev_texts: 100
    training:
      decay: linear
      epochs: 1
      min_steps: 40
      evaluate_every: 25
      patience: 2
    filter:
      keep: 0.83
      tidy: true
    model: gpt2
    dev_share: 0.05
critic:
  encoder: sentence-transformers/all-MiniLM-L12-v2
  seed: 1
  triples: 48000
  held_out_triples: 1200
  negatives:
    random_subject: 22.0
    random_object: 14.0
    object_of_the_relation: 18.0
    other_relation: 30.0
    swapped: 8.0
    repeated: 4.0
    run_on: 4.0
  training:
    learning_rate: 0.00015
    weight_decay: 0.0
    max_gradient_norm: 1.0
    batch_size: 32
    warmup_steps: 50
    decay: linear
    epochs: 1
    min_steps: 200
    evaluate_every: 250
    patience: 6
    precision: auto
judge:
  url: null
  model: null
  key_variable: CKBC_JUDGE_KEY
  triples: 500
  requests_per_minute: 60.0
complete:
  cases:
    retriever: minilm
  decoding:
    choose: likeliest
    max_new_tokens: 32
  model: smollm2_1.7b_instruct
  smaller:
  - smollm2_360m_instruct
  - smollm2
  variant: best_untrained
verify:
  seed: 1
  examples: 200
  precision: fastest
  model: smollm2_1.7b_instruct
verification:
  title: Confidences against labels
  dataset: ckbp2
  kb: conceptnet
  rows:
  - critic
  - no_labels
  - dev_labels
  variants:
    critic:
      label: The critic
      judge: critic
    no_labels:
      label: The verifier, no labels
    dev_labels:
      label: The verifier, with the dev labels
      labels: true
  departures: []
completion:
  title: Filled cells against people's answers
  datasets:
  - lmkbc2022
  - physical
  - redocred
  - country-codes
  - periodic
  - starwars
  audited:
  - country-codes
  - periodic
  - starwars
  rows:
  - commonest
  - similar_row
  - random_forest
  - fill
  - best_passage
  - fill_with_docs
  - audit
  variants:
    commonest:
      label: The commonest value
      method: commonest
    similar_row:
      label: The most similar row
      method: similar_row
    random_forest:
      label: A random forest
      method: random_forest
    fill:
      label: ckbc fill
      method: fill
    best_passage:
      label: The best passage's greedy answer
      method: best_passage
    fill_with_docs:
      label: ckbc fill --docs
      method: fill_with_docs
    audit:
      label: An audit
      method: audit
  hidden: 0.1
  planted_errors: 10
  seed: 0
  shards: 4
  departures: []
fill:
  objects: null
  spare_objects: 4
  own_facts: 4
  min_confidence: 0.7
fit:
  cases:
    retriever: minilm
  training:
    min_steps: 40
  decoding:
    choose: likeliest
    max_new_tokens: 32
  model: smollm2
  variant: best
  lora:
    training:
      learning_rate: 0.0003
      lora_rank: 8
    decoding:
      precision: auto
  seed: 1
  dev_share: 0.05
  scored_share: 0.12
  most_held_out: 1000
  most_steps_between_evaluations: 1000
device: auto
published_dir: '{workflow}/results/published/converged'
