# A download of 380 MB.
title: The headline rows on the authors' own region features (CEDO Tables 1 and 2)
paper: CEDO
method: cedo_released
datasets: [slake-cp, vqa-rad-cp, slake, vqa-rad]
settings: {features: {regions: cedo-regions}}
claims:
  CEDO beats RMLVQA on its own features: {row: cedo, against: rmlvqa, main: true}
rows:
  updn: {method: updn, profiles: [paper]}
  rmlvqa: {method: rmlvqa_released, profiles: [paper]}
  cedo:
    profiles: [paper]
    per_dataset: {vqa-rad: {gms: {blank_length: 22}}, vqa-rad-cp: {gms: {blank_length: 22}}}  # as released
published:  # the paper's figures, in percent
  source: CEDO Tables 1 and 2
  metrics: [accuracy, accuracy_open, accuracy_closed]
  datasets:
    slake-cp:
      updn: [31.45, 59.90, 6.42]
      rmlvqa: [76.42, 60.50, 90.41]
      cedo: [79.27, 66.70, 90.33]
    vqa-rad-cp:
      updn: [26.67, 74.78, 15.33]
      rmlvqa: [89.45, 69.03, 94.26]
      cedo: [92.07, 73.45, 96.45]
    slake:
      updn: [81.34, 79.84, 83.65]
      rmlvqa: [81.43, 80.47, 82.93]
      cedo: [83.41, 81.09, 87.02]
    vqa-rad:
      updn: [66.74, 51.40, 76.47]
      rmlvqa: [65.41, 49.16, 76.10]
      cedo: [67.41, 58.66, 73.16]
