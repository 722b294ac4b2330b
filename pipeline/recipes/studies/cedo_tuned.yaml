# CEDO's paper sweeps its three rates, and shows no search for its baseline. Here both get one budget.
title: CEDO against RMLVQA, with equal tuning (beyond the papers)
datasets: [slake, slake-cp]
seeds: [0, 1, 2, 3, 4]
base: rmlvqa
search:
  trials: 12
  space:
    train.learning_rate: {log: [0.0005, 0.01]}
claims:
  With equal tuning, CEDO beats RMLVQA: {row: cedo, against: rmlvqa}
  With equal tuning, CEDO tells yes from no better: {row: cedo, against: rmlvqa, metric: yes_no_balanced}
rows:
  rmlvqa: {method: rmlvqa}
  cedo:  # it has three more rates
    method: cedo
    search:
      space:
        mho.question: {log: [0.0005, 0.01]}
        mho.image: {log: [0.0005, 0.01]}
        mho.classifier: {log: [0.0005, 0.01]}
  prior: {method: prior}
  rarer_prior: {method: rarer_prior, datasets: [slake-cp]}
