# The lower bound against two iterative solvers.
title: Optimal transport solvers (OTAS Table 3)
paper: OTAS
method: otas
datasets: [endovis18, m2cai-vqla, slake-vqla]
columns: [timing, collapse]  # timing: the rows' steps take turns in one process
timed_at_full_size: true  # whatever the profile trains, except in the demo
claim_datasets: [endovis18, m2cai-vqla-cv, slake-vqla-cv]
claims:  # Answer 2; the bounds are our reading of "matches" and "half"
  Relaxed transport matches IPOT's accuracy: {row: relaxed, against: ipot, at_least: -1}  # at most a point below
  Relaxed transport takes about half of IPOT's step time: {row: relaxed, against: ipot, metric: step_ms, at_most: -40, datasets: [endovis18, slake-vqla]}  # in percent
rows:  # methods.otas.transport has their settings
  sinkhorn: {title: Sinkhorn, transport: {solver: sinkhorn, direction: both}}  # in the log domain
  ipot: {title: IPOT, transport: {solver: ipot, direction: both}}  # proximal steps toward the exact plan
  relaxed: {title: Relaxed (OTAS)}  # OTAS
published:  # the paper's figures, in percent; its mIoU is `iou_published`; the step's milliseconds are from a V100
  source: OTAS Table 3
  metrics: [accuracy, f1_macro, iou_published, step_ms]
  datasets:
    endovis18:
      sinkhorn: [65.57, 35.95, 76.56, 567]
      ipot: [68.53, 37.80, 78.92, 543]
      relaxed: [68.48, 37.81, 78.89, 280]
