# It never sees a test row; the cpu profile takes each baseline's best.
title: Training settings of OTAS's two closest baselines (beyond the paper)
datasets: [slake-vqla-dev]
sweeps:
  train.learning_rate: [0.00025, 0.0005, 0.001, 0.002]
rows:
  otas_16: {title: "OTAS, batch 16", method: otas, train: {batch_size: 16, epochs: 20}}
  gvle_lvit_16: {title: "GVLE-LViT, batch 16", method: gvle_lvit, train: {batch_size: 16, epochs: 20}}
  gvle_lvit_32: {title: "GVLE-LViT, batch 32", method: gvle_lvit, train: {batch_size: 32, epochs: 20}}
  gvle_lvit_long: {title: "GVLE-LViT, batch 32, 40 epochs", method: gvle_lvit, train: {batch_size: 32, epochs: 40}}
  cat_vil_16: {title: "CAT-ViL, batch 16", method: cat_vil, train: {batch_size: 16, epochs: 20}}
  cat_vil_32: {title: "CAT-ViL, batch 32", method: cat_vil, train: {batch_size: 32, epochs: 20}}
  cat_vil_long: {title: "CAT-ViL, batch 32, 40 epochs", method: cat_vil, train: {batch_size: 32, epochs: 40}}
