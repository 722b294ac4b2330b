# A sweep makes a row of each value, and a plot.
title: Size of the answer embeddings (OTAS Figure 5)
paper: OTAS
method: otas
datasets: [endovis18, m2cai-vqla, slake-vqla]
columns: [parameters]
claim_datasets: [endovis18, m2cai-vqla-cv, slake-vqla-cv]
claims:  # Answer 5
  Larger answer embeddings improve answers: {row: asam.size=1.0, against: asam.size=0.167}  # the paper's choice, and our smallest
sweeps:  # a setting and its values
  asam.size: [0.167, 0.5, 1.0, 1.333, 2.667]  # × the width: 128, 384, 768, 1024 and 2048 as published
