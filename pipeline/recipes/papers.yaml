# The conditions behind the studies' `published` figures, from each paper and its released code.
# One with a `setting` differs from ours where a run has another value than `value`; one without
# always differs. `paper` and `here` put the two sides in words. `when` names a setting that must be
# on for the condition to matter, and `datasets` those on which it does. A `minor` one does not keep
# a supported claim from counting as reproduced. A value is the paper's if `in_paper` has its key,
# and otherwise that of its `code`. A setting without a condition is our choice, unless it is `from_code`.

OTAS:
  code: its baselines' code  # it has no public code
  in_paper: [width, train.epochs, seeds, train.batch_size, train.learning_rate, transport.weight]
  from_code: [coattention.heads, trunk.heads]
  title: >-
    Alignment before Awareness: Towards Visual Question Localized-Answering in Robotic Surgery via
    Optimal Transport and Answer Semantics
  authors: Zhu et al. 2024
  shown:  # by study, the kinds of our figures that stand for its own
    otas_main: {robustness: Figure 3}
    otas_answer_size: {sweep: Figure 5}
  examples: Figure 4  # which shows dataset images
  related: [otas_first_epochs, otas_tiny]  # our own studies that the overview shows beside its tables
  caveats:  # after these words, its answer gives their gains on its data, or their contradicted claims on other data
    otas_tiny: With a pretrained DeiT-Tiny as its transformer, in short runs that score below the narrow model
  stand_ins:  # our datasets, as its answer describes them
    m2cai-vqla-cv: our own questions on real surgical frames
    slake-vqla-cv: our own set of radiology images with boxes
  about: >-
    OTAS answers a question about a surgical frame, and draws a box around what it is about. It aligns
    words and image cells by optimal transport (OTAM) after a co-attention (CAM), and decodes the
    answer from answer embeddings (ASAM).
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

CEDO:
  code: its code  # the paper leaves its settings to a supplement
  title: Cause-Effect Driven Optimization for Robust Medical Visual Question Answering with Language Biases
  authors: Zhu et al. 2025
  shown:
    cedo_cp: {answer_shares: Figure 3, rare_answers: Figure 5b, predicted_answers: Figure 6}
    cedo_learning_rates: {sweep: Figure 4}
  examples: Figure 5a
  related: [cedo_resnet50]
  caveats: {cedo_resnet50: With ResNet50 features}
  about: >-
    CEDO fights language bias in radiology questions. To RMLVQA, the model that it builds on, it adds a
    learning rate for each modality (MHO), a projection of conflicting gradients (GMS) and a
    reweighted loss (DLR). A CP split has changed priors: other answers are common in test than in train.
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
    - {what: Padding, setting: text.padding, value: left, paper: on the left, here: skipped}
    - {what: Answer classes, setting: answers.classes, value: train_and_test, paper: from train and test, here: from train}
    - {what: Spelling of answers, setting: answers.as_typed, value: true, paper: as typed, here: case and spacing folded}
    - {what: Words without a vector, setting: text.without_vector, value: zero, paper: start at zero, here: start at random}
    - {what: GMS's solver, setting: gms.solver, value: iterative}
    - {what: What GMS projects, setting: gms.projected, value: released, paper: "four question tensors and three image ones", here: the question parameters}
    - {what: Order of GMS's projections, setting: gms.order, value: shuffled}
    - {what: GMS's projected gradients, setting: gms.total, value: mean, paper: averaged, here: "summed, as in Eq. 13"}
    - {what: GMS's blank question on VQA-RAD, setting: gms.blank_length, value: 22, datasets: [vqa-rad, vqa-rad-cp], paper: 22 words, here: 21 words}
    - {what: Seeds, paper: "one, 1111", here: "several, from 0", minor: true}
    - {what: A batch with one answer, paper: the run dies, here: its contrastive loss is skipped, when: contrastive.enabled, minor: true}
