# Each rival has its best settings from the search above.
title: OTAS on a pretrained DeiT-Tiny, on five folds of surgical videos (beyond the paper)
method: otas_tiny
datasets: [m2cai-vqla-cv]
columns: [parameters, collapse]
claims:
  On DeiT-Tiny, OTAS answers better than the blind prior: {row: otas_tiny, against: prior}
  On DeiT-Tiny, OTAS localises better than the blind prior: {row: otas_tiny, against: prior, metric: iou}
  On DeiT-Tiny, OTAS answers better than CAT-ViL: {row: otas_tiny, against: cat_vil_tiny}
  On DeiT-Tiny, OTAS localises better than CAT-ViL: {row: otas_tiny, against: cat_vil_tiny, metric: iou}
  On DeiT-Tiny, OTAM improves answers: {row: otas_tiny, against: without_otam}
  On DeiT-Tiny, OTAM helps answers, all else equal: {row: otas_tiny, against: without_otam_alike}
  On DeiT-Tiny, OTAM improves localisation: {row: otas_tiny, against: without_otam, metric: iou}
  On DeiT-Tiny, ASAM improves answers: {row: otas_tiny, against: without_asam}
rows:
  prior: {method: prior, profiles: [cpu]}
  cat_vil_tiny: {method: cat_vil_tiny, train: {learning_rate: 6.0e-4}, profiles: [cpu]}
  otas_tiny: {profiles: [cpu]}
  without_otam: {title: Without OTAM, transport: false, trunk: {entry_scale: 1}, train: {learning_rate: 1.0e-4, schedule: plateau}, profiles: [cpu]}
  without_asam: {title: Without ASAM, asam: false, train: {learning_rate: 6.0e-4}, profiles: [cpu]}
  # Two checks of how much the rows' different training settings matter. Nothing is chosen by them.
  otas_fast: {title: OTAS at the rate of CAT-ViL, train: {learning_rate: 6.0e-4}, profiles: [cpu]}
  without_otam_alike: {title: "Without OTAM, trained as OTAS is", transport: false, profiles: [cpu]}
