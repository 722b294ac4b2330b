# Answer priors differ between train and test.
title: Radiology VQA under changing priors (CEDO Table 1)
paper: CEDO
method: cedo
datasets: [slake-cp, vqa-rad-cp]  # the authors' splits
columns: [flips]  # how often a run's usual answer changes between yes and no
figures:
  answer_shares: [cedo]  # Figure 3: the labels of the split that this row has
  attention: [cedo]  # Figure 5a, in cases.html; more rows stand side by side
  rare_answers: [updn, rmlvqa, cedo]  # Figure 5b
  predicted_answers: [updn, rmlvqa, cedo]  # Figure 6
  selection: [updn, rmlvqa, cedo]  # test accuracy for each epoch, with each rule's pick
  gms: [cedo]  # its weights and conflict rate
  dlr: [cedo]  # the spread of its weights
  failures: [updn, rmlvqa, cedo]
claims:  # section 4.3
  CEDO beats RMLVQA under changing priors: {row: cedo, against: rmlvqa, main: true}  # the best baseline on both
  CEDO beats RMLVQA on open questions: {row: cedo, against: rmlvqa, metric: accuracy_open, datasets: [slake-cp]}  # no flip moves these
  CEDO beats RMLVQA in balanced yes/no accuracy: {row: cedo, against: rmlvqa, metric: yes_no_balanced, datasets: [slake-cp]}
claim_seeds: [0, 1, 2, 3, 4]  # in place of the profile's, where it has some
rows:
  prior: {method: prior}
  rarer_prior: {method: rarer_prior}  # the same, with the rarer of yes and no
  question_only: {title: Question only, blind: true}  # CEDO, with every image replaced by the mean image
  san: {method: san}
  mfb: {method: mfb}
  ban: {method: ban}
  updn: {method: updn}
  mevf_san: {method: mevf_san}
  mevf_ban: {method: mevf_ban}
  rubi: {method: rubi}
  lpf: {method: lpf}
  gge_iter: {method: gge_iter}
  rmlvqa: {method: rmlvqa}
  cedo: {}
  without_glove: {title: CEDO without GloVe, text: {vectors: null}, profiles: [cpu], seeds: [0, 1, 2]}  # not in the paper: random word embeddings
  mscd: {method: mscd}  # a reconstruction; the paper has MSCD on VQA-CE only
published:  # the paper's figures, in percent
  source: CEDO Table 1
  metrics: [accuracy, accuracy_open, accuracy_closed]
  datasets:
    slake-cp:
      san: [26.02, 48.30, 6.42]
      mfb: [30.56, 55.70, 8.44]
      ban: [17.50, 30.90, 5.72]
      updn: [31.45, 59.90, 6.42]
      mevf_san: [18.62, 32.60, 6.33]
      mevf_ban: [19.33, 35.00, 5.54]
      rubi: [33.88, 60.30, 10.64]
      lpf: [40.34, 43.70, 37.38]
      gge_iter: [35.05, 61.30, 11.96]
      rmlvqa: [76.42, 60.50, 90.41]
      cedo: [79.27, 66.70, 90.33]
    vqa-rad-cp:
      san: [16.29, 59.73, 6.05]
      mfb: [22.53, 72.12, 10.84]
      ban: [17.30, 67.70, 5.42]
      updn: [26.67, 74.78, 15.33]
      mevf_san: [22.11, 68.14, 11.26]
      mevf_ban: [19.07, 62.39, 8.86]
      rubi: [81.27, 60.62, 86.13]
      lpf: [41.52, 65.04, 35.97]
      gge_iter: [21.60, 51.33, 14.60]
      rmlvqa: [89.45, 69.03, 94.26]
      cedo: [92.07, 73.45, 96.45]
