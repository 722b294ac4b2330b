title: Surgical question answering with localisation (OTAS Table 1)  # heads the table
paper: OTAS
method: otas  # for rows that name none
datasets: [endovis18, m2cai-vqla, slake-vqla]  # to train on; EndoVis-18 models are also scored on EndoVis-17
columns: [parameters]
figures:  # each kind, with the rows that it shows
  cases: [otas, gvle_lvit, cat_vil]  # Figure 4, in cases.html
  transport_plans: [otas]  # from words to image cells, in cases.html
  failures: [otas, gvle_lvit, cat_vil]  # accuracy by question type, and the commonest confusions
robustness: {rows: [otas, gvle_lvit, cat_vil]}  # Figure 3: scored on corrupted test images too
claim_datasets: [endovis18, m2cai-vqla-cv, slake-vqla-cv]  # where claims are judged; only their rows run on one that `datasets` lacks
claims:  # each says that `row` scores above `against`
  OTAS answers better than GVLE-LViT: {row: otas, against: gvle_lvit, main: true}  # the best baseline at it; `main` marks the paper's main result
  OTAS answers better than CAT-ViL: {row: otas, against: cat_vil}
  OTAS localises better than CAT-ViL: {row: otas, against: cat_vil, metric: iou, main: true}  # the best baseline at it
  OTAS answers better than CAT-ViL on corrupted images: {row: otas, against: cat_vil, corrupted: true, datasets: [endovis18, m2cai-vqla, slake-vqla]}  # over all corruptions
  OTAS localises better than CAT-ViL on corrupted images: {row: otas, against: cat_vil, metric: iou, corrupted: true, datasets: [endovis18, m2cai-vqla, slake-vqla]}
rows:  # each is a name and the settings that it changes
  prior: {method: prior}  # no image, no training
  question_only: {title: Question only, blind: true}  # the same network, with every image replaced by the mean image
  mutan: {method: mutan}  # the nine baselines, in the paper's order
  mfh: {method: mfh}
  visualbert: {method: visualbert}
  mcan: {method: mcan}
  block_tucker: {method: block_tucker}
  vqa_deit: {method: vqa_deit}
  visualbert_resmlp: {method: visualbert_resmlp}
  gvle_lvit: {method: gvle_lvit}
  cat_vil: {method: cat_vil}
  otas: {}
published:  # the paper's figures, in percent; its mIoU is `iou_published`
  source: OTAS Table 1
  metrics: [accuracy, f1_macro, iou_published]
  datasets:
    endovis18:
      mutan: [62.83, 33.95, 76.39]
      mfh: [62.83, 32.54, 75.92]
      visualbert: [62.68, 33.29, 73.91]
      mcan: [62.85, 33.38, 75.26]
      block_tucker: [62.01, 32.86, 76.53]
      vqa_deit: [61.04, 31.56, 73.41]
      visualbert_resmlp: [63.01, 33.90, 73.52]
      gvle_lvit: [66.59, 36.14, 76.25]
      cat_vil: [64.52, 33.21, 77.05]
      otas: [68.48, 37.81, 78.89]
    endovis17:
      mutan: [42.42, 34.82, 72.18]
      mfh: [41.03, 35.00, 72.16]
      visualbert: [40.05, 33.81, 70.73]
      mcan: [41.37, 29.32, 70.29]
      block_tucker: [42.21, 35.15, 72.88]
      vqa_deit: [37.97, 28.58, 69.09]
      visualbert_resmlp: [41.90, 33.70, 71.37]
      gvle_lvit: [45.76, 24.89, 72.75]
      cat_vil: [44.91, 36.22, 73.22]
      otas: [48.62, 37.50, 75.83]
