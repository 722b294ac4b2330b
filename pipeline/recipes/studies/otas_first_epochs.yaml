# What a CPU can afford at published size; otas_main has all 80 epochs.
title: OTAS at published size, for the first 20 of its 80 epochs (beyond the paper)
datasets: [m2cai-vqla]
seeds: [0]
columns: [parameters, collapse]
rows:
  prior: {method: prior, profiles: [paper]}
  otas_20: {title: "OTAS, 20 epochs", method: otas, train: {epochs: 20}, profiles: [paper]}
