# Natural images, with ten answers to each question.
title: Counterexamples to shortcuts in VQA v2 (CEDO Table 3)
paper: CEDO
method: cedo
datasets: [vqa-ce]  # trained on VQA v2's train split, and scored on its validation split
settings:  # for every row
  features: {regions: .}  # the region files in the dataset's own folder
  answers: {soft: true, least_rows: 9}  # targets from the votes; rarer answers are no class
  train: {batch_size: 512}  # as in the CEDO release
claims:  # section 4.3
  CEDO beats RMLVQA on natural images: {row: cedo, against: rmlvqa}  # over all questions
rows:  # in the paper's order
  prior: {method: prior}
  san: {method: san}
  updn: {method: updn, answers: {loss: binary}}  # with its usual loss for soft targets
  rmlvqa: {method: rmlvqa}
  mscd: {method: mscd}  # a reconstruction
  cedo: {}
published:  # the paper's figures, in percent; SAN's "easy" figure is as printed; its other two imply about 68
  source: CEDO Table 3
  metrics: [accuracy, accuracy_counterexample, accuracy_easy]
  datasets:
    vqa-ce:
      san: [55.61, 26.64, 24.96]
      updn: [63.52, 33.91, 76.69]
      rmlvqa: [58.05, 35.01, 68.21]
      mscd: [58.82, 35.67, 69.12]
      cedo: [60.05, 35.71, 71.03]
