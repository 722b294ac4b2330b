# MHO's three rates.
title: MHO's learning rates (CEDO Figure 4)
paper: CEDO
method: cedo
datasets: [slake-cp]
columns: [flips]
claims:  # section 4.5; each sets the paper's rate against that of the other modality
  The question's rate is better at 0.002 than at 0.003: {row: mho.question=0.002, against: mho.question=0.003}
  The image's rate is better at 0.003 than at 0.002: {row: mho.image=0.003, against: mho.image=0.002}
  The classifier's rate is better at 0.003 than at 0.002: {row: mho.classifier=0.003, against: mho.classifier=0.002}
claim_seeds: [0, 1, 2, 3, 4]
sweeps:  # one at a time; the other two rates stay as they are
  mho.question: [0.001, 0.002, 0.003, 0.004]  # the paper chose 0.002
  mho.image: [0.001, 0.002, 0.003, 0.004]  # 0.003
  mho.classifier: [0.002, 0.003, 0.004]  # 0.003
