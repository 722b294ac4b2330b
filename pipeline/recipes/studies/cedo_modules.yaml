# What each module adds.
title: MHO, GMS and DLR, alone and left out (CEDO Table 4)
paper: CEDO
method: cedo
datasets: [slake-cp]
base: baseline  # the row that the others are compared with; without it, the study's method
columns: [flips]
claims:  # section 4.4
  MHO helps: {row: with_mho, against: baseline}  # alone, on RMLVQA
  GMS helps: {row: with_gms, against: baseline}
  DLR helps: {row: with_dlr, against: baseline}
  MHO helps on open questions: {row: with_mho, against: baseline, metric: accuracy_open}
  GMS helps on open questions: {row: with_gms, against: baseline, metric: accuracy_open}
  DLR helps on open questions: {row: with_dlr, against: baseline, metric: accuracy_open}
  MHO helps in balanced yes/no accuracy: {row: with_mho, against: baseline, metric: yes_no_balanced}
  GMS helps in balanced yes/no accuracy: {row: with_gms, against: baseline, metric: yes_no_balanced}
  DLR helps in balanced yes/no accuracy: {row: with_dlr, against: baseline, metric: yes_no_balanced}
claim_seeds: [0, 1, 2, 3, 4]
rows:  # the last three are not in the paper
  baseline: {title: RMLVQA, mho: false, gms: false, dlr: false}  # RMLVQA
  with_mho: {title: RMLVQA + MHO, gms: false, dlr: false}
  with_gms: {title: RMLVQA + GMS, mho: false, dlr: false}
  with_dlr: {title: RMLVQA + DLR, mho: false, gms: false}
  cedo: {}
  without_mho: {title: CEDO without MHO, mho: false}
  without_gms: {title: CEDO without GMS, gms: false}
  without_dlr: {title: CEDO without DLR, dlr: false}
published:  # the paper's figures, in percent
  source: CEDO Table 4
  metrics: [accuracy, accuracy_open, accuracy_closed]
  datasets:
    slake-cp:
      baseline: [76.42, 60.50, 90.41]
      with_mho: [78.01, 64.10, 90.24]
      with_gms: [78.33, 64.60, 90.41]
      with_dlr: [78.94, 65.70, 90.59]
      cedo: [79.27, 66.70, 90.33]
