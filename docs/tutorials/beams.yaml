variants:
  beams: {label: Four beams, decoding: {beams: 4}}

tables:
  mine:
    title: Does beam search help?
    metrics: [bleu2, exact]
    datasets: [example]
    shots: [15]
    rows:
      - {model: none, variant: copy}
      - {model: flan_t5, variant: ecbrf}
      - {model: flan_t5, variant: beams}
