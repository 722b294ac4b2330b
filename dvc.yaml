# The profile is in each stage's name and paths, so dvc.lock remembers every profile that has run.
# Outputs persist because stages replace them atomically, and redo only what has changed.
# The plan holds the components' revisions, so the stages need no dependency on the source code.
stages:
  plan:
    matrix: {profile: ["${profile}"]}
    cmd: python -m pipeline plan
    always_changed: true  # it also looks at the code, and at which runs have records
    deps: [params.yaml]
    outs:
      - data/${item.profile}/plan: {cache: false, persist: true}

  download:
    matrix: {profile: ["${profile}"]}
    cmd: python -m pipeline download --profile ${item.profile}
    always_changed: true  # a source that was missing may be there now
    deps:
      - data/${item.profile}/plan/data.json
    outs:
      - data/${item.profile}/sources.json: {cache: false, persist: true}

  prepare:
    matrix: {profile: ["${profile}"]}
    cmd: python -m pipeline prepare --profile ${item.profile}
    deps:
      - data/${item.profile}/plan/data.json
      - data/${item.profile}/sources.json
    outs:
      - data/${item.profile}/prepared: {persist: true}

  features:
    matrix: {profile: ["${profile}"]}
    cmd: python -m pipeline features --profile ${item.profile}
    deps:
      - data/${item.profile}/plan/data.json
      - data/${item.profile}/sources.json
      - data/${item.profile}/prepared
    outs:
      - data/${item.profile}/features: {persist: true}

  pretrain:
    matrix: {profile: ["${profile}"]}
    cmd: python -m pipeline pretrain --profile ${item.profile}
    deps:
      - data/${item.profile}/plan/data.json
      - data/${item.profile}/prepared
      - data/${item.profile}/features
    outs:
      - data/${item.profile}/pretrained: {persist: true}

  train:  # writes its records to reports/<profile>/runs, which all studies share
    matrix: {profile: ["${profile}"], study: "${studies}"}
    cmd: python -m pipeline train --profile ${item.profile} ${item.study}
    deps:
      - data/${item.profile}/plan/studies/${item.study}.json
      - data/${item.profile}/prepared
      - data/${item.profile}/features
      - data/${item.profile}/pretrained
    outs:
      - data/${item.profile}/trained/${item.study}.json: {cache: false, persist: true}

  measure:  # writes to reports/<profile>/{audits,details,evidence,timings}, kept like records
    matrix: {profile: ["${profile}"]}
    cmd: python -m pipeline measure --profile ${item.profile}
    always_changed: true  # it looks at which of those are missing
    deps:
      - data/${item.profile}/plan
      - data/${item.profile}/trained
    outs:
      - data/${item.profile}/measured.json: {cache: false, persist: true}

  robustness:  # writes to reports/<profile>/robustness, likewise
    matrix: {profile: ["${profile}"]}
    cmd: python -m pipeline robustness --profile ${item.profile}
    always_changed: true  # as for measure
    deps:
      - data/${item.profile}/plan
      - data/${item.profile}/trained
    outs:
      - data/${item.profile}/robustness.json: {cache: false, persist: true}

  report:
    matrix: {profile: ["${profile}"]}
    cmd: python -m pipeline report --profile ${item.profile}
    deps:
      - data/${item.profile}/plan
      - data/${item.profile}/trained
      - data/${item.profile}/measured.json
      - data/${item.profile}/robustness.json
      - reports/${item.profile}/runs
    outs:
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
    matrix: {profile: ["${profile}"]}
    cmd: python -m pipeline publish --profile ${item.profile}
    always_changed: true  # MLflow's store is no output, so DVC cannot tell if it was deleted
    deps:
      - reports/${item.profile}/contents.json

# The cpu profile is named, so that `dvc metrics diff` finds it in commits whose profile is the demo.
metrics:
  - reports/cpu/metrics.json
  - reports/${profile}/metrics.json

plots:
  - reports/${profile}/plots/curves.csv:
      template: reports/${profile}/plots/panels.json
      title: Test accuracy for each epoch, as the mean over seeds
      x: epoch
      y: test_accuracy
