# What each module adds.
title: Removing one module at a time (OTAS Table 2)
paper: OTAS
method: otas
datasets: [endovis18, m2cai-vqla, slake-vqla]
columns: [parameters, collapse]  # collapse: how alike OTAM's outputs end up
figures: {collapse: [otas, without_transport_loss]}  # the same, for each epoch
claim_datasets: [endovis18, m2cai-vqla-cv, slake-vqla-cv]
claims:  # the paper's Answer 1
  OTAM improves localisation: {row: otas, against: without_otam, metric: iou}  # its main effect there
  OTAM improves answers: {row: otas, against: without_otam}  # its smaller one
  CAM improves answers: {row: otas, against: without_cam}  # the one-way co-attention
  ASAM improves answers: {row: otas, against: without_asam}  # its main effect there
rows:
  otas: {}
  without_otam: {title: Without OTAM, transport: false}  # neither its two maps nor its loss
  without_otam_more_parameters: {title: "Without OTAM, deeper CAM", transport: false, coattention: {layers: 6}}  # and twice the CAM
  without_cam: {title: Without CAM, coattention: {layers: 0}}
  without_asam: {title: Without ASAM, asam: false}  # a linear head on the mean token
  without_transport_loss: {title: Without transport loss, transport: {weight: 0}}  # not in the paper: the control for collapse
published:  # the paper's figures, in percent; its mIoU is `iou_published`
  source: OTAS Table 2
  metrics: [accuracy, f1_macro, iou_published]
  datasets:
    endovis18:
      otas: [68.48, 37.81, 78.89]
      without_otam: [67.65, 37.06, 77.68]
      without_otam_more_parameters: [67.76, 37.22, 77.81]
      without_cam: [67.83, 37.28, 77.93]
      without_asam: [67.41, 36.91, 77.97]
    endovis17:
      otas: [48.62, 37.50, 75.83]
      without_otam: [47.35, 36.94, 74.16]
      without_otam_more_parameters: [47.48, 37.02, 74.40]
      without_cam: [47.54, 37.10, 74.44]
      without_asam: [47.10, 36.71, 74.25]
