# The usual splits.
title: Radiology VQA on the standard splits (CEDO Table 2)
paper: CEDO
method: cedo
datasets: [slake, vqa-rad]  # vqa-rad is the authors' file; vqa-rad-original is read from the source
figures: {selection: [updn, rmlvqa, cedo], failures: [updn, rmlvqa, cedo]}
robustness: {rows: [updn, rmlvqa, cedo], datasets: [slake], seeds: [0]}  # beyond the paper; VQA-RAD's test images are all in train
claims:  # section 4.3
  CEDO beats RMLVQA on the standard splits: {row: cedo, against: rmlvqa, main: true}
claim_seeds: [0, 1, 2, 3, 4]
rows:
  prior: {method: prior}
  question_only: {title: Question only, blind: true}  # CEDO, with every image replaced by the mean image
  san: {method: san}
  mfb: {method: mfb}
  ban: {method: ban}
  updn: {method: updn}
  mevf_san: {method: mevf_san}
  mevf_ban: {method: mevf_ban}
  rubi: {method: rubi}
  lpf: {method: lpf, debias: {gamma: 2}}  # its authors' γ for a standard split
  gge_iter: {method: gge_iter}
  rmlvqa: {method: rmlvqa}
  cedo: {}
  without_glove: {title: CEDO without GloVe, text: {vectors: null}, profiles: [cpu], seeds: [0, 1, 2]}  # not in the paper: random word embeddings
published:  # the paper's figures, in percent
  source: CEDO Table 2
  metrics: [accuracy, accuracy_open, accuracy_closed]
  datasets:
    slake:
      san: [76.00, 74.00, 79.10]
      mfb: [73.89, 71.63, 77.40]
      ban: [76.25, 75.97, 76.68]
      updn: [81.34, 79.84, 83.65]
      mevf_san: [75.97, 74.72, 77.88]
      mevf_ban: [77.76, 75.97, 80.53]
      rubi: [78.42, 76.43, 81.49]
      lpf: [75.59, 73.33, 79.09]
      gge_iter: [79.83, 79.22, 80.77]
      rmlvqa: [81.43, 80.47, 82.93]
      cedo: [83.41, 81.09, 87.02]
    vqa-rad:
      san: [52.89, 31.64, 65.50]
      mfb: [54.10, 41.90, 62.13]
      ban: [55.43, 48.60, 59.93]
      updn: [66.74, 51.40, 76.47]
      mevf_san: [60.71, 40.65, 74.05]
      mevf_ban: [62.34, 43.09, 75.14]
      rubi: [51.22, 36.87, 60.66]
      lpf: [56.32, 49.72, 60.66]
      gge_iter: [65.19, 49.16, 75.74]
      rmlvqa: [65.41, 49.16, 76.10]
      cedo: [67.41, 58.66, 73.16]
