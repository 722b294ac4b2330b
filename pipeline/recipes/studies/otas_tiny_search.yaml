# Nine trials for each row that OTAS is compared with, as OTAS had above.
title: Training settings of the rows beside OTAS on DeiT-Tiny (beyond the paper)
method: otas_tiny
datasets: [m2cai-vqla-dev]
settings: {train: {epochs: 6}}
sweeps:
  trunk.entry_scale: [1, 3, 10]
rows:
  without_otam_flat: {title: "Without OTAM, flat 0.0001", transport: false, train: {learning_rate: 1.0e-4, schedule: plateau}}
  without_otam: {title: "Without OTAM, cycle to 0.0003", transport: false}
  without_otam_fast: {title: "Without OTAM, cycle to 0.0006", transport: false, train: {learning_rate: 6.0e-4}}
  without_asam_flat: {title: "Without ASAM, flat 0.0001", asam: false, train: {learning_rate: 1.0e-4, schedule: plateau}}
  without_asam: {title: "Without ASAM, cycle to 0.0003", asam: false}
  without_asam_fast: {title: "Without ASAM, cycle to 0.0006", asam: false, train: {learning_rate: 6.0e-4}}
  cat_vil_flat: {title: "CAT-ViL, flat 0.0001", method: cat_vil_tiny, train: {learning_rate: 1.0e-4, schedule: plateau}}
  cat_vil: {title: "CAT-ViL, cycle to 0.0003", method: cat_vil_tiny}
  cat_vil_fast: {title: "CAT-ViL, cycle to 0.0006", method: cat_vil_tiny, train: {learning_rate: 6.0e-4}}
