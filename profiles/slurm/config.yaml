# ---- Your cluster: uncomment what it needs. docs/guides/cluster.md explains. -----------------------------

default-resources:
  # slurm_account: my_project
  # slurm_partition: cpu
  disk_mb: 0 # Slurm is not asked for scratch space

set-resources:
  embed_sample: &gpu_jobs
    # slurm_partition: gpu
    # gpu_model: a100
    # A training saves its checkpoint on this signal, a minute or two before its time limit.
    slurm_extra: "'--signal=TERM@60'"
  train_generator: &long_jobs
    <<: *gpu_jobs
    # Not above: ten embeddings share a job, which would ask for ten times this.
    # runtime: 240
  predict_objects: *long_jobs
  embed_subjects: *long_jobs
  tune_harvester: *long_jobs
  generate_candidates: *long_jobs
  verify_candidates: *long_jobs
  verify_benchmark: *long_jobs
  criticise_benchmark: *long_jobs
  train_critic: *long_jobs
  criticise_candidates: *long_jobs
  criticise_run: *long_jobs
  backtest_cells: *long_jobs
  fill_cells: *long_jobs
  audit_cells: *long_jobs
  read_best_passage: *long_jobs
  backtest_gaps: *long_jobs
  fill_gaps: *long_jobs

# ---- The same on any cluster ----------------------------------------------------------------------

executor: slurm
jobs: 50
local-cores: 2
latency-wait: 60
keep-going: true
retries: 3
slurm-requeue: true # the plugin leaves a pre-empted job to Slurm

# Short jobs share an allocation. It has at most these cores and one GPU, so they take turns.
group-components: {embed: 10, search: 5}
cores: 8
resources: {gpu: 1}
set-resource-scopes: {gpu: local}
