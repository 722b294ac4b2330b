# The profile is in each stage's name and paths, so dvc.lock remembers every profile that has run.
# Outputs persist, because a stage redoes only the part of its work that is stale.
# Each stage leaves a status file, which `plan` removes when it is out of date. So a stage depends
# only on the one before it, and `test -f` spares it from starting Python for nothing.
stages:
  plan:
    desc: Check params.yaml, expand the studies to runs, and find what is stale.
    matrix: {profile: ["${profile}"]}
    cmd: python -m pipeline plan
    always_changed: true  # DVC cannot see records, datasets outside the project or installed code
    params: [profile]
    outs:
      - data/${item.profile}/plan: {cache: false, persist: true}

  download:
    desc: Find, fetch or generate the datasets and pretrained models, and check them.
    matrix: {profile: ["${profile}"]}
    cmd: test -f data/${item.profile}/status/download.json || python -m pipeline download --profile ${item.profile}
    deps:
      - data/${item.profile}/plan/data.json
    outs:
      - data/${item.profile}/status/download.json: {cache: false, persist: true}

  prepare:
    desc: Read each dataset into a table of samples.
    matrix: {profile: ["${profile}"]}
    cmd: test -f data/${item.profile}/status/prepare.json || python -m pipeline prepare --profile ${item.profile}
    deps:
      - data/${item.profile}/status/download.json
    outs:
      - data/${item.profile}/prepared/tables: {persist: true}
      - data/${item.profile}/status/prepare.json: {cache: false, persist: true}

  cp_splits:
    desc: Read or draw the splits with changed priors.
    matrix: {profile: ["${profile}"]}
    cmd: test -f data/${item.profile}/status/cp_splits.json || python -m pipeline cp_splits --profile ${item.profile}
    deps:
      - data/${item.profile}/status/prepare.json
    outs:
      - data/${item.profile}/prepared/cp_splits: {persist: true}
      - data/${item.profile}/status/cp_splits.json: {cache: false, persist: true}

  features:
    desc: Encode the images and the text.
    matrix: {profile: ["${profile}"]}
    cmd: test -f data/${item.profile}/status/features.json || python -m pipeline features --profile ${item.profile}
    deps:
      - data/${item.profile}/status/cp_splits.json
    outs:
      - data/${item.profile}/features: {persist: true}
      - data/${item.profile}/status/features.json: {cache: false, persist: true}

  pretrain:
    desc: Make the weights that a network asks to have made beforehand.
    matrix: {profile: ["${profile}"]}
    cmd: test -f data/${item.profile}/status/pretrain.json || python -m pipeline pretrain --profile ${item.profile}
    deps:
      - data/${item.profile}/status/features.json
    outs:
      - data/${item.profile}/pretrained: {persist: true}
      - data/${item.profile}/status/pretrain.json: {cache: false, persist: true}

  train:
    desc: Train one study's runs. Their records go to reports/<profile>/runs, which all studies share.
    matrix: {profile: ["${profile}"], study: "${studies}"}
    cmd: test -f data/${item.profile}/trained/${item.study}.json || python -m pipeline train --profile ${item.profile} ${item.study}
    deps:
      - data/${item.profile}/status/pretrain.json
    outs:
      - data/${item.profile}/trained/${item.study}.json: {cache: false, persist: true}

  weights:
    desc: Put the weights of the rows in keep_weights where `dvc push` finds them.
    matrix: {profile: ["${profile}"]}
    cmd: python -m pipeline weights --profile ${item.profile}
    deps:
      - data/${item.profile}/trained
    outs:
      - data/${item.profile}/weights: {persist: true}
      - data/${item.profile}/status/weights.json: {cache: false, persist: true}

  measure:
    desc: Record what figures, claims and audits need beyond the runs' records.
    matrix: {profile: ["${profile}"]}
    cmd: python -m pipeline measure --profile ${item.profile}
    deps:
      - data/${item.profile}/trained
    outs:
      - data/${item.profile}/status/measure.json: {cache: false, persist: true}

  robustness:
    desc: Score the chosen rows on corrupted, shuffled and blank test images.
    matrix: {profile: ["${profile}"]}
    cmd: python -m pipeline robustness --profile ${item.profile}
    deps:
      - data/${item.profile}/trained
    outs:
      - data/${item.profile}/status/robustness.json: {cache: false, persist: true}

  report:
    desc: Build the tables, figures, claims and pages.
    matrix: {profile: ["${profile}"]}
    cmd: python -m pipeline report --profile ${item.profile}
    deps:
      - data/${item.profile}/trained
      - data/${item.profile}/status/measure.json
      - data/${item.profile}/status/robustness.json
    outs:
      - data/${item.profile}/status/report.json: {cache: false, persist: true}
      - reports/${item.profile}/index.html: {cache: false, persist: true}
      - reports/${item.profile}/results.csv: {cache: false, persist: true}
      - reports/${item.profile}/robustness.csv: {cache: false, persist: true}
      - reports/${item.profile}/claims.csv: {cache: false, persist: true}
      - reports/${item.profile}/numbers.csv: {cache: false, persist: true}
      - reports/${item.profile}/README.md: {cache: false, persist: true}
      - reports/${item.profile}/contents.json: {cache: false, persist: true}
      - reports/${item.profile}/tables: {cache: false, persist: true}
      - reports/${item.profile}/figures: {cache: false, persist: true}

  publish:
    desc: Copy the report to MLflow, and sum it up.
    matrix: {profile: ["${profile}"]}
    cmd: python -m pipeline publish --profile ${item.profile}
    deps:
      - data/${item.profile}/status/report.json
      - data/${item.profile}/status/weights.json
    outs:
      - data/${item.profile}/status/publish.json: {cache: false, persist: true}

# The cpu profile is named, so that `dvc metrics diff` finds it in commits whose profile is the demo.
metrics:
  - reports/cpu/metrics.json
  - reports/${profile}/metrics.json

plots:
  - validation:
      template: reports/${profile}/plots/panels.json
      title: Validation accuracy, as the mean over seeds
      x: epoch
      y:
        reports/${profile}/plots/curves.csv: validation_accuracy
  - loss:
      template: reports/${profile}/plots/panels.json
      title: Training loss, as the mean over seeds
      x: epoch
      y:
        reports/${profile}/plots/curves.csv: loss
  - reports/${profile}/plots/curves.csv:
      template: reports/${profile}/plots/panels.json
      title: Test accuracy, as the mean over seeds
      x: epoch
      y: test_accuracy
