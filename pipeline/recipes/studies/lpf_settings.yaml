# Nothing is chosen from it; docs/baselines.md says what it shows.
title: LPF with its authors' other settings (beyond the paper)
method: lpf
datasets: [slake-cp, vqa-rad-cp]
columns: [flips]
rows:
  lpf: {profiles: [cpu]}
  gamma_2: {title: "γ = 2, as for a standard split", debias: {gamma: 2}, profiles: [cpu]}
  slow: {title: "Their rate, 0.0003", train: {learning_rate: 3.0e-4}, profiles: [cpu]}
