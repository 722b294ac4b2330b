# The same two methods, with every choice of their code.
title: RMLVQA and CEDO exactly as released (CEDO Table 1)
paper: CEDO
datasets: [slake-cp]
base: rmlvqa_released
columns: [flips, calibration]
figures: {calibration: [rmlvqa_released, cedo_released]}  # risk against coverage
claims:
  CEDO beats RMLVQA, both as released: {row: cedo_released, against: rmlvqa_released, main: true}
claim_seeds: [0, 1, 2, 3, 4]
rows:
  rmlvqa_released: {method: rmlvqa_released}
  cedo_released: {method: cedo_released}
published:  # the paper's figures, in percent
  source: CEDO Table 1
  metrics: [accuracy, accuracy_open, accuracy_closed]
  datasets:
    slake-cp:
      rmlvqa_released: [76.42, 60.50, 90.41]
      cedo_released: [79.27, 66.70, 90.33]
