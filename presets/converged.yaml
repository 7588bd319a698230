# BART on ConceptNet as the paper trained it: on its own samples, until the dev loss stops falling.
results_dir: results/converged
device: auto
outputs: [table2, table5, claims]
only: {datasets: [conceptnet], models: [bart], variants: [comet, ecbrf], shots: [5, 40]}

cases: {retriever: minilm}

departures:
  - The retriever is all-MiniLM-L6-v2, where the paper's is DPR.
