# Where word and answer embeddings come from.
title: Question and answer embeddings (OTAS Table 5)
paper: OTAS
method: otas
datasets: [endovis18, m2cai-vqla, slake-vqla]
claim_datasets: [endovis18, m2cai-vqla-cv, slake-vqla-cv]
claims:  # Answer 6
  A medical text encoder improves answers: {row: pubmedbert, against: random}  # the better of the paper's two
rows:  # text.encoder takes any Hugging Face encoder, or a folder with one
  none: {title: Without ASAM, asam: false}  # no answer embeddings
  random: {title: Learnt (OTAS)}  # learnt from scratch
  minilm: {title: MiniLM, text: {encoder: sentence-transformers/all-MiniLM-L6-v2}}  # not in the paper: small and general
  clinicalbert: {title: ClinicalBERT, text: {encoder: emilyalsentzer/Bio_ClinicalBERT}, profiles: [paper]}  # other profiles say "not run"
  pubmedbert: {title: PubMedBERT, text: {encoder: microsoft/BiomedNLP-BiomedBERT-base-uncased-abstract-fulltext}, profiles: [paper]}
published:  # the paper's figures, in percent; its mIoU is `iou_published`
  source: OTAS Table 5
  metrics: [accuracy, f1_macro, iou_published]
  datasets:
    endovis18:
      none: [67.41, 36.91, 77.97]
      random: [68.48, 37.81, 78.89]
      clinicalbert: [70.72, 40.65, 79.54]
      pubmedbert: [71.62, 39.06, 79.60]
