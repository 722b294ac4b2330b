# Whether the conclusion on CEDO survives a change of image features.
title: RMLVQA and CEDO as released, on ResNet50 features (beyond the paper)
datasets: [slake-cp]
seeds: [0, 1, 2]
base: rmlvqa_released
columns: [flips]
settings:
  features: {encoder: timm/resnet50.a1_in1k, regions: null}  # 36 × 2048, like the authors' regions
claims:
  CEDO beats RMLVQA on ResNet50 features: {row: cedo_released, against: rmlvqa_released}
rows:
  rmlvqa_released: {method: rmlvqa_released, profiles: [paper]}
  cedo_released: {method: cedo_released, profiles: [paper]}
