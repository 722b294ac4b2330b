# It never sees a test row; docs/beyond.md says how `best` was taken from it.
title: Changes to our recipes, on validation data (beyond the papers)
datasets: [slake-dev, vqa-rad-dev-framed, slake-cp-dev, slake-vqla-dev]
base: single
rows:
  single:
    method: pointer_boxes
    per_dataset: {slake-dev: {method: pointer_slake}, vqa-rad-dev-framed: {method: pointer_rad}, slake-cp-dev: {method: pointer_cp}}
  altered:
    method: pointer_boxes
    per_dataset: {slake-dev: {method: pointer_slake}, vqa-rad-dev-framed: {method: pointer_rad}, slake-cp-dev: {method: pointer_cp}}
    features: {augment: {copies: 4}}
    train: {average: 0.99}
  siglip:
    method: pointer_slake
    per_dataset: {vqa-rad-dev-framed: {method: pointer_rad}, slake-cp-dev: {method: pointer_cp}}
    datasets: [slake-dev, vqa-rad-dev-framed, slake-cp-dev]
    features: {encoder: google/siglip-base-patch16-224, layer: 8, grid: 7}
  tuned:
    method: pointer_boxes
    per_dataset: {slake-dev: {method: pointer_slake}}
    datasets: [slake-dev, slake-vqla-dev]
    features: {finetune: 2}
    train: {epochs: 12, encoder_rate: 1.0e-4, together: 16, average: 0.99}
  altered_long:
    method: pointer_boxes
    datasets: [slake-vqla-dev]
    features: {augment: {copies: 4}}
    train: {epochs: 60, average: 0.99}
  single_and_altered: {method: pointer, ensemble: [single, altered]}
  single_and_siglip: {method: pointer, ensemble: [single, siglip], datasets: [slake-dev, vqa-rad-dev-framed, slake-cp-dev]}
  altered_and_siglip: {method: pointer, ensemble: [altered, siglip], datasets: [slake-dev, vqa-rad-dev-framed, slake-cp-dev]}
  all_three: {method: pointer, ensemble: [single, altered, siglip], datasets: [slake-dev, vqa-rad-dev-framed, slake-cp-dev]}
  altered_and_long: {method: pointer, ensemble: [altered, altered_long], datasets: [slake-vqla-dev]}
  single_and_long: {method: pointer, ensemble: [single, altered_long], datasets: [slake-vqla-dev]}
  with_tuned: {method: pointer, ensemble: [altered, siglip, tuned], datasets: [slake-dev]}
  general:  # no candidate: it shows what the default gets
    method: general
    boxes: false
    per_dataset: {slake-vqla-dev: {boxes: true}}
