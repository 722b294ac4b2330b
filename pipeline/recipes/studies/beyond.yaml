# Our own recipes, chosen without the test sets.
title: Our own recipes, and the two papers crossed (beyond the papers)
datasets: [slake, vqa-rad, slake-cp, slake-vqla, endovis18]  # EndoVis takes SLAKE-VQLA's recipe, untried
claims:
  Our recipe answers better than CEDO: {row: best, against: cedo}  # which has weaker features
  Our recipe answers better than OTAS: {row: best, against: otas}
  Our recipe localises better than OTAS: {row: best, against: otas, metric: iou}  # by the true IoU when held out
  Our recipe answers better than its single network: {row: best, against: best_single}
  Our recipe tells yes from no better than CEDO: {row: best, against: cedo, metric: yes_no_balanced}  # a constant answer scores 50
rows:  # `datasets` limits a row to some of the study's
  cedo: {method: cedo, datasets: [slake, vqa-rad, slake-cp]}
  otas: {method: otas, datasets: [slake-vqla, endovis18]}
  best:  # for each dataset, the best in recipe_search
    title: Our recipe
    method: pointer
    ensemble: [best_single, best_altered]  # where there are boxes
    per_dataset:
      slake: {ensemble: [best_altered, best_siglip]}
      vqa-rad: {ensemble: [best_single, best_siglip]}
      slake-cp: {ensemble: [best_single, best_siglip]}
  best_single:  # one network on frozen DINOv2
    title: Single network
    method: pointer_boxes
    per_dataset: {slake: {method: pointer_slake}, vqa-rad: {method: pointer_rad}, slake-cp: {method: pointer_cp}}
  best_altered:
    title: Member on altered copies
    method: pointer_boxes_long
    per_dataset: {slake: {method: pointer_slake_altered}}
    datasets: [slake, slake-vqla, endovis18]
  best_siglip:
    title: Member on SigLIP
    method: pointer_slake_siglip
    per_dataset: {vqa-rad: {method: pointer_rad_siglip}, slake-cp: {method: pointer_cp_siglip}}
    datasets: [slake, vqa-rad, slake-cp]
  best_without_mismatch: {title: "Single network, no made-up rows", method: pointer, datasets: [slake-cp]}  # what the made-up rows add
  best_question_only: {title: "Single network, question only", method: pointer_cp, blind: true, datasets: [slake-cp]}  # and what the image adds
  biomedclip:  # needs the open-clip extra
    title: Ours on BiomedCLIP (untried)
    method: pointer
    features: {encoder: microsoft/BiomedCLIP-PubMedBERT_256-vit_base_patch16_224, library: open_clip, grid: 7}
    datasets: [slake, vqa-rad]
    profiles: [paper]
  rad_dino:
    title: Ours on RAD-DINO (untried)
    method: pointer
    features: {encoder: microsoft/rad-dino, size: [518, 518]}
    datasets: [slake, vqa-rad]
    profiles: [paper]
  cedo_with_otas: {method: cedo_with_otas, datasets: [slake]}  # the transport loss and answer embeddings
  otas_with_cedo: {method: otas_with_cedo, datasets: [slake-vqla, endovis18]}  # MHO, GMS and DLR
  prior: {method: prior}
  smolvlm:  # an example of a row from a file
    title: SmolVLM-256M
    predictions: {slake: reports/answers/smolvlm.jsonl}
    profiles: [cpu, paper]
  smolvlm_blind: {title: "SmolVLM-256M, black image", predictions: {slake: reports/answers/smolvlm-blind.jsonl}, profiles: [cpu, paper]}
  rarer_prior: {method: rarer_prior, datasets: [slake-cp]}  # the same, with the rarer of yes and no
