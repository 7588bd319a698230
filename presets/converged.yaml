# BART on ConceptNet as the paper trained it: on its own samples, until the dev loss stops falling.
results_dir: results/converged
published_dir: "{workflow}/results/published/converged"
device: auto
outputs: [table2, table5, claims]
only: {datasets: [conceptnet], models: [bart], variants: [comet, ecbrf], shots: [5, 40]}

cases: {retriever: minilm}

setup: The paper's schedule, on its own samples
departures:
  - The retriever is all-MiniLM-L6-v2, where the paper's is DPR.
