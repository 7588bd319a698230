# With config.yaml, this has every key of release 0.1.0. The test fills in $URL and the checksums.
raw_dir: downloads
results_dir: results
device: cpu
threads: 1
outputs: [mine]
seeds: [4]
only: {datasets: [own, book], models: [small, none], variants: [mine, copy], shots: [2]}
departures: [A departure of ours.]
shots_per: dataset
held_out: {dev: 0.2, test: 0.3, seed: 2}

variants:
  mine:
    label: My variant
    <<: &sections
      cases:
        count: 1
        source: retrieved
        retriever: small
        scope: all
        mask_probability: 0.25
        test_base: full
        learning: {sets: 3, temperature: 0.5, refresh_every: 7}
      prompt:
        opening: "Like:"
        case: "{sentence}."
        closing: "So:"
        query: "{subject} {relation}"
        nearest_last: false
        lines: true
      training: &training
        learning_rate: 2.0e-4
        weight_decay: 0.01
        max_gradient_norm: 2
        batch_size: 1
        warmup_steps: 1
        decay: linear
        epochs: 1
        min_steps: 4
        evaluate_every: 2
        patience: 3
        precision: float32
      decoding:
        method: generate
        top_k: 3
        samples: 2
        beams: 1
        max_new_tokens: 3
        require_word: true
        avoid_subject: true

schedule:
  - {datasets: [own], shots: [2], <<: *sections}

models:
  small: {label: My model, name: base/gpt2, size: {parameters: 1, per_input_token: 1}, <<: *sections}

retrievers:
  small: {kind: sentence_transformer, name: base/encoder, case_encoder: null}

datasets:
  own:
    label: My data
    files:
      train: "{raw_dir}/train.csv"
      dev: "{raw_dir}/dev.csv"
      test: "{raw_dir}/test.csv"
      dev2: "{raw_dir}/dev2.csv"
    read: {columns: [thing, link, other], encoding: cp1252}
    downloads:
      - {provides: [train], archive: false, sha256: "$TRAIN", urls: [$URL/gone, $URL/train.csv]}
      - {provides: [dev, test, dev2], archive: true, sha256: "$REST", urls: [$URL/rest.tgz]}
    strip_closing_stops: true
    phrases: {loc: is found in}
    templates: {use: "{subject} serves for {object}"}
    official_train_tuples: 1000
    few_shot_dev: 1
    test_queries: 3
    size: {relations: 2, train: 6, dev: 4, test: 4, tokens_per_triple: 8}
    <<: *sections
  book:
    file: book.xlsx
    read: {sheet: Facts}

tables:
  mine:
    title: My table
    metrics:
      [perplexity, nats_per_object, bleu2, corpus_bleu, chrf, novel_triples, novel_objects,
       unique_objects, copied, bleu2_seen, bleu2_unseen, perplexity_seen, perplexity_unseen,
       queries_seen, queries_unseen]
    datasets: [own]
    shots: [2]
    rows: &rows
      - {model: small, variant: mine, shots: [2]}
      - {model: none, variant: copy}
    accuracy_on: [own]
    notes: [A note of ours.]

examples:
  shown: {title: Shown, choose: random, count: 2, datasets: [own], shots: [2], rows: *rows}

harvest:
  variants:
    mine:
      label: My harvest
      <<: &harvest_sections
        contexts: {retriever: small, least: 1, most: 2}
        tuning: {method: prefix, prefix_tokens: 3, prefix_text: Facts, texts: 8, dev_texts: 4}
        training: *training
        search: {method: beam, beams: 8, penalty: 2, break_share: 0.5, orders: 1, max_new_tokens: 2}
        filter: {keep: 0.5, min_score: 0, tidy: false}
  command: {model: small, <<: *harvest_sections}

fit: {model: small, variant: mine, <<: *sections}
