# Snakemake applies this profile by itself, over any --profile: keep cores and resources out of it.
rerun-incomplete: true
# A touched input of up to this size counts as unchanged if its checksum is.
max-checksum-file-size: 5GB
# All but `software-env`: a conda environment's identity includes its path, so with that trigger
# moving the checkout would retrain everything.
rerun-triggers: [code, input, mtime, params]
