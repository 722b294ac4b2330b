# Your choices. Edit this file, then run `dvc repro`: it trains only the runs that have no record.
# It is merged, by name, over the methods, profiles and studies that ship with the package.
# `medvqa-repro show NAME` prints any of those, and docs/settings.md lists every key.
format: 2

profile: demo  # demo (synthetic, minutes), cpu (real data, narrow models) or paper (as published)
only: []  # the work to do, such as [headline], [cedo], [cedo_cp] or ["cedo_cp:cedo@slake-cp#0"]
reuse: true  # true: use every record that is up to date; false: retrain all here, and compare
download: true  # false: use only datasets that are on disk, and say what is missing
keep_weights: [otas, cedo, best, general]  # rows whose held-out weights are kept
metrics: []  # your own, such as [my_lab:word_recall]; see docs/extending.md

execution:  # where and how runs are trained; changing it retrains nothing
  executor: local  # local or slurm; see docs/operating.md
  device: auto  # auto, cpu or cuda
  workers: null  # runs at a time; null means one for each core, or runs_per_gpu on each GPU
  threads: 1  # CPU threads for each run; another number rounds differently
  runs_per_gpu: null  # null means as many as its memory and the cores allow
  bfloat16: true  # mixed precision, where the hardware has it
  live: true  # show each run in MLflow while it trains

studies:  # each is one table and one DVC stage; {} takes the packaged study as it is
  otas_main: {}  # OTAS Table 1, Figures 3 and 4
  otas_modules: {}  # Table 2
  otas_solvers: {}  # Table 3
  otas_order: {}  # Table 4
  otas_text_encoders: {}  # Table 5
  otas_answer_size: {}  # Figure 5
  cedo_cp: {}  # CEDO Table 1, Figures 3, 5 and 6
  cedo_standard: {}  # Table 2
  cedo_released: {}  # Table 1, exactly as the authors' code computes it
  cedo_regions: {}  # Tables 1 and 2, on the authors' image features
  cedo_vqa_ce: {}  # Table 3
  cedo_modules: {}  # Table 4
  cedo_learning_rates: {}  # Figure 4

# An ablation is one more row. To add one to a paper's table, replace that study's line above:
#
#  cedo_cp:
#    rows:
#      without_gms: {gms: false}

# A table of your own is one more study:
#
#  my_study:
#    method: cedo
#    datasets: [slake]
#    rows:
#      cedo: {}
#      longer: {train: {epochs: 30}}

# To change a hyperparameter in every study, whatever the profile says:
#
#methods:
#  cedo:
#    mho: {question: 0.001}

# To use your own dataset, describe it here and name it in a study's `datasets`:
#
#datasets:
#  my-scans: {table: data/scans/questions.xlsx, images: data/scans}  # see docs/own-data.md
