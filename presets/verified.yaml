# Adds the verifier's two measurements to config.yaml or to presets/cpu.yaml, after which it stands:
# a table against people's labels, and two rows of the harvest. They download two models of 3.4 GB.
outputs: [table2, table3, table4, table5, table6, table7, figure2, beyond, claims, harvest, verification]

harvest:
  rows:
    [pretrained, fine_tuned, prefix_beam, prefix_dbs, prefix_pdbs, prefix_pdbs_filtered, prefix_pdbs_tidied,
     untuned, untuned_verified]
