# The conditions behind the figures in published.yaml, from each paper and its released code.
# One with a `setting` differs from ours where a run has another value than `value`. One with `here`
# always differs. `when` names a setting that must be on for the condition to matter.

OTAS:  # it has no public code; where the paper is silent, these are of its baselines' code
  title: >-
    Alignment before Awareness: Towards Visual Question Localized-Answering in Robotic Surgery via
    Optimal Transport and Answer Semantics
  authors: Zhu et al. 2024
  figures: [otas_answer_size]  # the studies of its plots, whose numbers are not in its text
  features: timm/resnet18.tv_in1k
  width: 768
  epochs: 80
  seeds: 5
  device: V100
  conditions:
    - {what: Image size, setting: features.size, value: [300, 256]}
    - {what: Trunk layers, setting: trunk.layers, value: 12}
    - {what: Batch size, setting: train.batch_size, value: 64}
    - {what: Learning rate, setting: train.learning_rate, value: 1.0e-5}
    - {what: Schedule, setting: train.schedule, value: plateau}
    - {what: Weight of the transport loss, setting: transport.weight, value: 0.5, when: transport.enabled}
    - {what: Positions of image cells, setting: positions, value: shared}
    - {what: What the schedule may watch, paper: test accuracy, here: never the test set}

CEDO:  # the paper leaves these to its supplement; they are the release's
  title: Cause-Effect Driven Optimization for Robust Medical Visual Question Answering with Language Biases
  authors: Zhu et al. 2025
  figures: [cedo_learning_rates]
  features: detector regions
  width: 1024
  epochs: 40
  conditions:
    - {what: Word vectors, setting: text.vectors, value: glove}
    - {what: Words kept of a question, setting: text.length, value: 21}
    - {what: Learning rate, setting: train.learning_rate, value: 0.002}
    - {what: Largest gradient norm, setting: train.clip, value: 0.25}
    - {what: Contrastive loss, setting: contrastive.form, value: released, when: contrastive.enabled}
    - {what: GMS's other parameters, setting: gms.others, value: joint, when: gms.enabled}
    - {what: Padding, paper: on the left, here: skipped}
    - {what: Answer classes, paper: "from train and test, as typed", here: "from train, with case and spacing folded"}
    - {what: Words without a vector, paper: each has its own embedding, here: those outside train share one}
    - {what: What GMS projects, paper: "most question parameters, and some image ones", here: the question parameters, when: gms.enabled}
    - {what: GMS's projected gradients, paper: averaged, here: "summed, as in Eq. 13", when: gms.enabled}
