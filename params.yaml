# Edit this file, then run `dvc repro`: only runs without a record are trained.
# A row's settings apply in this order: its method, the profile, the study, the row itself.
# docs/settings.md lists every key. `gms: true` is short for `gms: {enabled: true}`.

profile: demo  # demo (synthetic, minutes), cpu (real data, narrow models) or paper (as published)
only: []  # the studies to run, such as [cedo_cp]; empty means all
reuse: true  # true: trust records; current: retrain those made by older code; false: retrain all here, and compare
download: true  # false: use only datasets that are on disk, and say what is missing
keep_weights: [otas, cedo]  # rows whose held-out weights stay in the store

execution:  # where and how runs are trained; none of it is part of a run's name
  executor: local  # local (processes on this machine) or slurm (one job array a study)
  device: auto  # auto, cpu or cuda
  workers: null  # runs at a time; null means one a core, or runs_per_gpu on each GPU
  threads: 1  # CPU threads a run; the count changes rounding, so keep it to repeat a result exactly
  runs_per_gpu: 1  # runs that share one card
  bfloat16: true  # mixed precision, on GPUs that have it
  cuda_graphs: false  # replay the step as a CUDA graph; see docs/performance.md before turning it on
  checkpoint_seconds: 120  # save after the first epoch that ends this long after the last save
  slurm:  # what each job asks for
    partition: null  # null means the cluster's default
    minutes: 240  # a job that runs out of time is requeued, and resumes
    gpus: 1  # 0 trains on the node's CPU
    memory_gb: 16  # of the host
    jobs: 64  # at most this many run at a time
    requeues: 10  # after this many time-outs a run counts as failed
    extra: {}  # other sbatch options, such as {account: lab}

methods:  # what each paper or its released code states
  otas:  # Zhu et al. 2024
    network: otas  # the architecture; pipeline/config/registry.py lists them
    width: 768  # of every token
    dropout: 0.1  # in the co-attention and ASAM, and before the trunk
    positions: learned  # a position for each image cell; `shared` gives all one, as the baselines' code does
    features:  # the frozen image encoder
      encoder: timm/resnet18.tv_in1k  # a timm model on Hugging Face, or a folder with one
      size: [300, 256]  # input height and width
      grid: 5  # pooled to 5 × 5 cells
    text:  # the tokeniser, learnt from the training questions
      tokenizer: wordpiece  # wordpiece or words
      pieces: 1000  # at most this many word pieces
      length: 25  # tokens kept of each question
    coattention:  # CAM
      layers: 3  # 0 leaves it out
      heads: 8  # attention heads
    transport:  # OTAM
      enabled: true  # false leaves out the module and its loss
      weight: 0.5  # λ in Eq. 15
      solver: relaxed  # the lower bound of Eq. 6-9
      direction: both  # both, image_to_question (Eq. 7) or question_to_image (Eq. 8)
      position: after  # after or before the co-attention
    trunk:  # DeiT-Base
      layers: 12  # blocks
      heads: 12  # attention heads
      weights: timm/deit_base_patch16_224.fb_in1k  # on Hugging Face, or a folder; null means random
    asam:  # the answer decoder
      enabled: true  # false means a linear head on the mean token
      layers: 2  # decoder layers
      heads: 8  # attention heads
      size: 1.0  # of an answer embedding, as a multiple of the width
    train:  # with Adam
      epochs: 80  # passes over the training rows
      batch_size: 64  # questions a step
      learning_rate: 1.0e-5  # before the schedule
      schedule: plateau  # constant, one_cycle, or plateau (× 0.8 after 5 epochs without a gain)

  updn:  # Anderson et al. 2018, with the settings of the CEDO release
    network: updn  # a GRU and one attention over the image
    width: 1024  # of the GRU and every hidden layer
    features:  # a grid takes the place of the authors' 36 detector regions
      encoder: timm/resnet18.tv_in1k  # as for otas
      size: [224, 224]  # input height and width
      grid: 6  # 36 cells
    text:  # word embeddings start at random
      tokenizer: words  # whole words
      length: 21  # words kept of each question, and the length of GMS's blank question
      embedding: 300  # width of a word embedding
    train:  # with Adam
      epochs: 40  # passes over the training rows
      batch_size: 64  # questions a step
      learning_rate: 0.002  # constant
      clip: 0.25  # largest gradient norm; null means no clipping

  rmlvqa:  # Basu et al. 2023
    extends: updn  # start from that method's settings
    margin:  # a second head, with adaptive angular margins
      enabled: true  # also averages both heads' predictions
      scale: 16  # of the cosine logits
      noise: 0.1  # standard deviation of the margins
      temperature: 0.2  # of the plain head's softmax
      entropy_limit: 4.5  # in bits; a question type at or above it gets no prior
      learned_step: 0.1  # the learned margin's share rises by this ...
      learned_every: 15  # ... after every so many epochs
    contrastive:  # on the joint feature
      enabled: true  # add it to the loss
      form: released  # released (one normaliser a batch) or paper (Eq. 16, one an anchor)
      temperature: 1.0  # τ

  cedo:  # Zhu et al. 2025
    extends: rmlvqa  # its base model
    mho:  # a learning rate for each modality
      enabled: true  # false means train.learning_rate for all
      question: 0.002  # the GRU and its FC
      image: 0.003  # the attention and the image FC
      classifier: 0.003  # the plain head
    gms:  # Pareto weights and conflict removal on the question parameters
      enabled: true  # false means plain backpropagation
      others: joint  # other parameters get the weighted joint loss (as released), or `all` of Eq. 7
    dlr:  # weights for the contrastive loss, from training counts
      enabled: true  # false means equal weights

  prior:  # a control with no image and no training
    prior: commonest  # each question's commonest training answer, and its median box
  rarer_prior:  # the control that a CP split rewards
    prior: rarer  # as above, but every yes/no question gets the answer that is rarer in training

profiles:  # each lists its datasets and seeds, and scales the methods
  demo:  # any machine, no account
    description: Tiny models on generated pictures. It shows that the pipeline works, and nothing about the papers.  # opens the report
    synthetic:  # generate the data instead of fetching it
      frames: 12  # for each surgical sequence
      scans: 96  # phantoms for SLAKE; VQA-RAD gets half as many
      seed: 0  # of the generator
    datasets: [endovis18, endovis17, slake, slake-cp, vqa-rad, vqa-rad-cp]  # studies leave out any others
    seeds: [0, 1]  # one run for each
    methods:  # the keys are those under `methods`; a change reaches the methods that extend it
      otas:  # 1/16 of the width, and no pretrained trunk
        width: 48  # published: 768
        dropout: 0.0  # too few steps to need it
        features: {encoder: timm/resnet18.a1_in1k, size: [128, 128], grid: 4}  # small pictures
        text: {length: 16}  # one word a cell
        coattention: {layers: 1, heads: 2}  # 3 and 8 at full size
        trunk: {layers: 1, heads: 2, weights: null}  # random weights
        asam: {layers: 1, heads: 2}  # 2 and 8 at full size
        train: {epochs: 20, batch_size: 32, learning_rate: 0.001, schedule: one_cycle}  # short and steep
      updn:  # 1/16 of the width
        width: 64  # published: 1024
        features: {encoder: timm/resnet18.a1_in1k, size: [128, 128], grid: 4}  # small pictures
        text: {embedding: 32, length: 8}  # short questions
        train: {epochs: 8, learning_rate: 0.005}  # published: 40 and 0.002
      cedo:  # MHO's rates keep their ratios to that one
        mho: {question: 0.005, image: 0.0075, classifier: 0.0075}  # published: 0.002, 0.003 and 0.003

  cpu:  # real evidence on a laptop
    description: Real data, with narrower models than the papers' and other image features.  # opens the report
    datasets: [slake, slake-cp, slake-vqla, vqa-rad, vqa-rad-cp]  # those that need no sign-up
    seeds: [0]  # the committed records; add seeds to get standard deviations
    methods:  # as in demo
      otas:  # 1/12 of the width, and no pretrained trunk; chosen on SLAKE-VQLA's validation split
        width: 64  # published: 768
        features: {encoder: timm/resnet18.a1_in1k, size: [224, 224], grid: 6}  # the same as updn's
        coattention: {heads: 4}  # 8 at full width
        trunk: {layers: 2, heads: 4, weights: null}  # random weights
        asam: {heads: 4}  # 8 at full width
        train: {epochs: 40, batch_size: 16, learning_rate: 0.002, schedule: one_cycle}  # a random trunk needs more and larger steps
      updn:  # 1/4 of the width
        width: 256  # published: 1024
        features: {encoder: timm/resnet18.a1_in1k}  # a newer training of the same architecture
        train: {epochs: 20}  # published: 40

  paper:  # for a GPU or a cluster
    description: The papers' model sizes and training settings.  # opens the report
    datasets: [endovis18, endovis17, slake, slake-cp, slake-vqla, vqa-rad, vqa-rad-cp]  # EndoVis-18 needs a sign-up
    seeds: [0, 1, 2, 3, 4]  # five, as in OTAS

studies:  # each is one table and one DVC stage, and runs rows × datasets × seeds
  otas_main:  # the name of its table and its stage
    title: Surgical question answering with localisation (OTAS Table 1)  # heads the table
    method: otas  # for rows that name none
    datasets: [endovis18, slake-vqla]  # to train on; EndoVis-18 models are also scored on EndoVis-17
    rows:  # each is a name and the settings that it changes
      prior: {method: prior}  # no image, no training
      question_only: {blind: true}  # the same network, with every image replaced by the mean image
      otas: {}  # the method as it is

  cedo_cp:  # answer priors differ between train and test
    title: Radiology VQA under changing priors (CEDO Table 1)  # heads the table
    method: cedo  # for rows that name none
    datasets: [slake-cp, vqa-rad-cp]  # the authors' splits
    rows:  # add a line here for an ablation
      prior: {method: prior}  # no image, no training
      rarer_prior: {method: rarer_prior}  # the same, with the rarer of yes and no
      question_only: {blind: true}  # CEDO, with every image replaced by the mean image
      updn: {method: updn}  # the plain network
      rmlvqa: {method: rmlvqa}  # CEDO's base model
      cedo: {}  # with MHO, GMS and DLR

  cedo_standard:  # the usual splits
    title: Radiology VQA on the standard splits (CEDO Table 2)  # heads the table
    method: cedo  # for rows that name none
    datasets: [slake, vqa-rad]  # vqa-rad is the authors' file; vqa-rad-original is read from the source
    rows:  # as in cedo_cp
      prior: {method: prior}  # no image, no training
      question_only: {blind: true}  # CEDO, with every image replaced by the mean image
      updn: {method: updn}  # the plain network
      rmlvqa: {method: rmlvqa}  # CEDO's base model
      cedo: {}  # with MHO, GMS and DLR
