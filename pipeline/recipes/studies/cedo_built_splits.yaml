# How much of a result belongs to one split.
title: CP splits built anew by the paper's 3:1 rule (beyond the paper)
datasets: [slake-cp-built, vqa-rad-cp-built]  # from our builder
sweeps:  # applied to every row
  cp_split.seed: [0, 1, 2]  # decides which questions go to train and which to test
rows:
  updn: {method: updn}
  rmlvqa: {method: rmlvqa}
  cedo: {method: cedo}
