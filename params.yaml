# Edit this file, then run `dvc repro`: only runs without a record are trained.
# A row's settings apply in this order: its method, the profile, the study, the row itself.
# docs/settings.md lists every key. `gms: true` is short for `gms: {enabled: true}`.

profile: demo  # demo (synthetic, minutes), cpu (real data, narrow models) or paper (as published)
only: []  # the work to do, such as [cedo_cp] or ["cedo_cp:cedo@slake-cp#0"]; empty means all
reuse: true  # true: use every record that is up to date; false: retrain all here, and compare
download: true  # false: use only datasets that are on disk, and say what is missing
keep_weights: [otas, cedo, best, general]  # rows whose held-out weights stay in the store

metrics: []  # your own, such as [my_lab:word_recall]; see docs/extending.md
datasets:  # your own: one entry like the next line, and its name in a study's `datasets`
#  my-scans: {table: data/scans/questions.xlsx, images: data/scans}  # docs/own-data.md has the options

execution:  # where and how runs are trained; none of it is part of a run's name
  executor: local  # local (processes on this machine) or slurm (one job array a study)
  device: auto  # auto, cpu or cuda
  workers: null  # runs at a time; null means one a core as far as memory goes, or runs_per_gpu on each GPU
  threads: 1  # CPU threads a run; the count changes rounding, so keep it to repeat a result exactly
  runs_per_gpu: 1  # runs that share one card
  bfloat16: true  # mixed precision, on GPUs that have it, and for wide transformers on CPUs that have it
  cuda_graphs: false  # replay the step as a CUDA graph; see docs/performance.md before turning it on
  deterministic: false  # on a GPU, choose kernels that repeat exactly, at some cost in speed
  live: true  # show each run in MLflow while it trains
  checkpoint_seconds: 120  # save after the first epoch that ends this long after the last save
  slurm:  # what each job asks for
    partition: null  # null means the cluster's default
    minutes: 240  # a job that runs out of time is requeued, and resumes
    gpus: 1  # 0 trains on the node's CPU
    memory_gb: 16  # at least; a large run asks for what it needs
    jobs: 64  # at most this many run at a time
    requeues: 10  # after this many time-outs a run counts as failed
    extra: {}  # other sbatch options, such as {account: lab}

methods:  # what each paper or its released code states
  otas:  # Zhu et al. 2024
    title: OTAS  # its name in the report
    network: otas  # the architecture: one of docs/settings.md's, or your own as my_lab:Net
    width: 768  # of every token
    dropout: 0.1  # in the co-attention and ASAM, and before the trunk
    positions: learned  # a position for each image cell; `shared` gives all one, as the baselines' code does
    features:  # the frozen image encoder
      encoder: timm/resnet18.tv_in1k  # on Hugging Face, or a folder; see docs/encoders.md
      size: [300, 256]
      grid: 5
    text:  # the tokeniser, learnt from the training questions
      tokenizer: wordpiece  # wordpiece or words
      pieces: 1000  # at most this many word pieces
      length: 25  # tokens kept of each question
    coattention:  # CAM
      layers: 3  # 0 leaves it out
      heads: 8
    transport:  # OTAM
      enabled: true  # false leaves out the module and its loss
      weight: 0.5  # λ in Eq. 15
      solver: relaxed  # the lower bound of Eq. 6-9; or sinkhorn, or ipot
      epsilon: 0.1  # Sinkhorn's regularisation
      beta: 0.5  # IPOT's proximal weight
      rounds: 50
      direction: both  # both, image_to_question (Eq. 7) or question_to_image (Eq. 8)
      position: after  # after or before the co-attention
    trunk:  # DeiT-Base
      layers: 12
      heads: 12
      weights: timm/deit_base_patch16_224.fb_in1k  # on Hugging Face, or a folder; null means random
      entry_scale: 10  # of the tokens that enter it; chosen in otas_reading_search
    asam:  # the answer decoder
      enabled: true  # false means a linear head on the mean token
      layers: 2
      heads: 8
      logits: per_answer  # Eq. 13 with a weight for each answer, or one that is `shared`; chosen likewise
      size: 1.0  # of an answer embedding, as a multiple of the width
    train:
      epochs: 80
      batch_size: 64
      learning_rate: 1.0e-5  # before the schedule
      schedule: plateau  # constant, one_cycle, or plateau (× 0.8 after 5 epochs without a gain)

  vqa_deit:  # OTAS's baselines share its features, text, trunk and training; this one has no fusion
    title: VQA-DeiT
    extends: otas  # start from that method's settings
    network: vqa_deit  # words and cells side by side through DeiT
    transport: false  # no OTAM
    asam: false  # a linear head
    trunk: {entry_scale: 1}  # as in CAT-ViL's code
  mutan:  # Ben-Younes et al. 2017
    title: MUTAN
    extends: vqa_deit
    network: mutan  # Tucker fusion of word i and cell i
    fusion: {size: 1600, rank: 15}  # width of both projections, and rank of the core
  mfh:  # Yu et al. 2018
    title: MFH
    extends: vqa_deit
    network: mfh  # two factorised stages
    fusion: {size: 1200, rank: 2, normalise: true}  # outputs of a stage; products that each sums; power and L2 norms
  block_tucker:  # Ben-Younes et al. 2019
    title: BlockTucker
    extends: vqa_deit
    network: block_tucker  # a full tensor for each chunk
    fusion: {size: 1600, chunks: 20}  # width of both projections, and their chunks
  mcan:  # Yu et al. 2019, the small model
    title: MCAN
    extends: vqa_deit
    network: mcan  # co-attention and pooling, with no trunk
    width: 512
    coattention: {layers: 6}  # for the words, and as many for the cells
  visualbert:  # Li et al. 2019
    title: VisualBERT
    extends: vqa_deit
    network: visualbert  # a BERT encoder takes the trunk's place
    width: 2048
    trunk: {layers: 6, heads: 8, weights: null}  # from random weights
    bert: {markers: true, initial_scale: 0.02}  # [CLS] and [SEP] around the question, and BERT's N(0, 0.02)
  visualbert_resmlp:  # Seenivasan et al. 2022
    title: VisualBERT ResMLP
    extends: visualbert
    network: visualbert_resmlp  # with a linear map across the tokens
  gvle_lvit:  # Bai et al. 2023; its gate alone has 737 M parameters
    title: GVLE-LViT
    extends: vqa_deit
    network: gvle_lvit  # one gate between all words and all cells
    trunk: {weights: google/vit-base-patch16-224}  # ViT-Base, not DeiT
  cat_vil:  # Bai et al. 2023
    title: CAT-ViL
    extends: vqa_deit
    network: cat_vil  # co-attention, then GVLE's gate
    coattention: {layers: 6}  # for the words, and as many for the cells

  otas_tiny:  # between the narrow OTAS and the published one: a quarter of the width, and a pretrained trunk
    title: OTAS on DeiT-Tiny
    extends: otas
    width: 192
    trunk: {heads: 3, weights: timm/deit_tiny_patch16_224.fb_in1k}
  cat_vil_tiny:
    title: CAT-ViL on DeiT-Tiny
    extends: otas_tiny
    network: cat_vil
    coattention: {layers: 6}
    transport: false
    asam: false

  updn:  # Anderson et al. 2018, with the settings of the CEDO release
    title: UpDn
    network: updn  # a GRU and one attention over the image
    width: 1024  # of the GRU and every hidden layer
    features:  # a grid takes the place of the authors' 36 detector regions
      encoder: timm/resnet18.a1_in1k  # the paper used no ResNet18, so no training of it is closer
      size: [224, 224]
      grid: 6
    text:  # as released
      vectors: glove  # the CEDO authors' extracts of GloVe; or a GloVe or word2vec text file; null starts at random
      tokenizer: words
      length: 21  # words kept of each question, and the length of GMS's blank question
      embedding: 300
    train:
      epochs: 40
      batch_size: 64
      learning_rate: 0.002
      clip: 0.25  # largest gradient norm; null means no clipping

  rmlvqa:  # Basu et al. 2023
    title: RMLVQA
    extends: updn
    margin:  # a second head, with adaptive angular margins
      enabled: true  # also averages both heads' predictions
      scale: 16  # of the cosine logits
      noise: 0.1  # standard deviation of the margins
      temperature: 0.2  # of the plain head's softmax
      entropy_limit: 4.5  # in bits; a question type at or above it gets no prior
      learned_step: 0.1  # the learned margin's share rises by this ...
      learned_every: 15  # ... after every so many epochs
    contrastive:  # on the joint feature
      enabled: true
      form: released  # released (one normaliser a batch) or paper (Eq. 16, one an anchor)
      temperature: 1.0

  cedo:  # Zhu et al. 2025
    title: CEDO
    extends: rmlvqa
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

  rmlvqa_released:  # as the CEDO release computes it; docs/methods.md lists the differences
    title: RMLVQA as released
    extends: rmlvqa
    text: {padding: left, without_vector: zero}
    answers: {classes: train_and_test, as_typed: true}
  cedo_released:
    title: CEDO as released
    extends: cedo
    text: {padding: left, without_vector: zero}
    answers: {classes: train_and_test, as_typed: true}
    gms:
      solver: iterative  # for the Pareto weights
      projected: released  # seven tensors, in place of the question's
      order: shuffled  # and each gradient meets itself too
      total: mean  # of the three projected gradients

  rubi:  # Cadene et al. 2019; it, LPF and GGE differ from UpDn in their loss alone
    title: RUBi
    extends: updn
    network: updn_with_branch  # adds a question-only branch
    debias: {method: rubi}  # the branch masks the logits
  lpf:  # Liang et al. 2021
    title: LPF
    extends: rubi
    debias: {method: lpf, gamma: 5}  # the branch weights each sample, by (1 - its confidence)^γ; its authors' γ for CP splits
  gge_iter:  # Han et al. 2021
    title: GGE-iter
    extends: rubi
    debias: {method: gge_iter}  # two updates a batch, on pseudo-labels
  mscd:  # Zhu et al. 2024, reconstructed from code that matches its abstract; see docs/baselines.md
    title: MSCD (reconstructed)
    extends: updn  # its main model and its bias model
    network: mscd  # a cosine head with RMLVQA's margins, taught what a bias model misses
    mscd:  # the bias model learns from counterexamples
      regions: 3  # the most important ones are multiplied by generated vectors
      words: 5  # the most important ones are masked
      distillation: 5  # weight of its divergence from the main model
      bias_rate: 0.001  # its learning rate
    train: {epochs: 30, optimizer: adamax}  # as in that code

  san:  # Yang et al. 2016, with the settings of the MEVF release
    title: SAN
    extends: updn  # for its features and width
    network: san  # an LSTM and stacked attention
    glimpses: 2  # attention hops
    text: {length: 12, embedding: 600}  # two copies of GloVe
    answers: {loss: binary}  # binary cross-entropy on every answer
    train: {epochs: 20, batch_size: 32, optimizer: adamax, learning_rate: 0.005, schedule: warm_decay}
  ban:  # Kim et al. 2018
    title: BAN
    extends: san
    network: ban  # attention over pairs of a region and a word
  mfb:  # Yu et al. 2017
    title: MFB
    extends: updn  # for its features, width and epochs
    network: mfb
    fusion: {size: 1000, rank: 5}  # outputs, and products that each one sums
    train: {learning_rate: 0.0007, clip: null}  # as in OpenVQA
  mevf_san:  # Nguyen et al. 2019
    title: MEVF + SAN
    extends: san  # which gets MEVF's one token
    network: mevf_san  # a MAML branch and an auto-encoder
    features: {encoder: pixels, size: [128, 128]}  # the grey image itself
    mevf:  # both branches are pre-trained on each dataset's training images
      channels: 64  # of their widest convolutions, and of each one's half of the token
      reconstruction: 0.001  # weight of the auto-encoder's error while fine-tuning
      noise: 0.1  # standard deviation of the noise that it learns to remove
      denoising_steps: 2000  # of 32 images
      maml_steps: 2000  # of 5 tasks
  mevf_ban:
    title: MEVF + BAN
    extends: mevf_san
    network: mevf_ban

  otas_with_cedo:  # not in either paper: OTAS, trained as CEDO is
    title: OTAS with CEDO's training
    extends: otas  # its network and losses
    network: otas_with_branches  # adds GMS's question-only and image-only branches
    mho: {enabled: true, question: 1.0e-5, image: 1.5e-5, classifier: 1.5e-5}  # CEDO's ratios to the common rate
    gms: true  # on the parameters that read the question
    contrastive: true  # the loss that DLR reweights
    dlr: true
  cedo_with_otas:  # not in either paper: CEDO, with OTAS's two modules
    title: CEDO with OTAS's modules
    extends: cedo  # its network, losses and update
    network: updn_with_transport  # exposes the cells and the words
    transport: true  # between the attention's keys and the word embeddings
    asam: {enabled: true, layers: 1, heads: 4, size: 0.125}  # small, since there are hundreds of answers

  pointer:  # our own network; docs/beyond.md says how these settings were chosen
    network: pointer  # the question attends to the cells in the encoder's own space
    width: 192  # of the question and the fused feature
    glimpses: 4  # attention maps
    dropout: 0.2  # in the text layer, on what is seen, and before the head
    boxes: false  # answers only
    features: {encoder: facebook/dinov2-small, library: transformers, grid: 8}  # its 16 × 16 patches, pooled
    text: {encoder: sentence-transformers/all-MiniLM-L6-v2, length: 24}  # frozen
    coattention: {heads: 4}  # of its one text layer
    train: {epochs: 15, learning_rate: 0.002, schedule: one_cycle, weight_decay: 0.05, clip: 1}  # with AdamW
  general:  # start here on your own data; its settings were fixed without a trial on any dataset
    title: General recipe
    extends: pointer
    boxes: true  # where the table has them
    train: {epochs: 20, batch_size: 32, learning_rate: 0.001, average: 0.99}
  pointer_slake:  # the recipe for SLAKE
    extends: pointer
    width: 256
    glimpses: 8
    dropout: 0.1  # less, since the next three lines regularise
    pointer: {hidden_cells: 0.3}  # in training, each map misses this share of the cells
    answers: {smoothing: 0.1}  # label smoothing
    train: {epochs: 20, learning_rate: 0.001, weight_decay: 0.2}  # longer and gentler
  pointer_rad:  # for VQA-RAD
    extends: pointer
    features: {grid: 4}  # coarser, for its few images
    pointer: {answer_names: true}  # logits also come from the answers' frozen embeddings
    answers: {smoothing: 0.1}
  pointer_cp:  # for changing priors
    extends: pointer
    answers: {mismatched: 1}  # yes/no questions with another training image teach the missing answer
  pointer_boxes:  # for localised answers
    extends: pointer
    boxes: true  # a box, read from one more map
    features: {grid: 16}  # every patch
    pointer: {locator: 96, sharpness: 2, answer_names: true}  # that map's width, and how much its peak counts
    train: {epochs: 30, batch_size: 32, learning_rate: 0.003}  # there are few training rows
  pointer_slake_altered:  # this and the next four are members of `best`
    extends: pointer_slake
    features: {augment: {copies: 4}}
    train: {average: 0.99}
  pointer_boxes_long:
    extends: pointer_boxes
    features: {augment: {copies: 4}}
    train: {epochs: 60, average: 0.99}
  pointer_slake_siglip: {extends: pointer_slake, features: {encoder: google/siglip-base-patch16-224, layer: 8, grid: 7}}
  pointer_rad_siglip: {extends: pointer_rad, features: {encoder: google/siglip-base-patch16-224, layer: 8, grid: 7}}
  pointer_cp_siglip: {extends: pointer_cp, features: {encoder: google/siglip-base-patch16-224, layer: 8, grid: 7}}

  prior:  # a control with no image and no training
    title: Blind prior
    prior: commonest  # each question's commonest training answer, and its median box
  rarer_prior:  # the control that a CP split rewards
    title: Rarer-answer prior
    prior: rarer  # as above, but every yes/no question gets the answer that is rarer in training

profiles:  # each lists its datasets and seeds, and scales the methods
  demo:  # any machine, no account
    description: Tiny models on generated pictures. It shows that the pipeline works, and nothing about the papers.  # opens the report
    synthetic:  # generate the data instead of fetching it
      frames: 12  # for each surgical sequence
      scans: 96  # phantoms for SLAKE; VQA-RAD gets half as many
      seed: 0
    datasets: [endovis18, endovis17, slake, slake-cp, slake-cp-built, vqa-rad, vqa-rad-cp, vqa-ce]  # studies leave out any others
    leaves_out:  # studies, and rows as study:row, that add no new kind of table; `only` brings one back
      - otas_main:question_only
      - otas_main:mutan
      - otas_main:mfh
      - otas_main:visualbert
      - otas_main:mcan
      - otas_main:block_tucker
      - otas_main:vqa_deit
      - otas_main:visualbert_resmlp
      - otas_modules:without_otam_more_parameters
      - otas_order
      - otas_text_encoders
      - cedo_cp:san
      - cedo_cp:mfb
      - cedo_cp:ban
      - cedo_cp:mevf_ban
      - cedo_cp:rubi
      - cedo_cp:lpf
      - cedo_cp:gge_iter
      - cedo_cp:mscd
      - cedo_standard
      - cedo_vqa_ce:san
      - cedo_vqa_ce:mscd
      - cedo_modules:without_mho
      - cedo_modules:without_gms
      - cedo_modules:without_dlr
      - cedo_learning_rates
      - cedo_built_splits
      - beyond:best_without_mismatch
      - beyond:best_question_only
      - beyond:cedo_with_otas
      - beyond:otas_with_cedo
    seeds: [0]
    robustness: {images: 4}  # of each test set; other profiles take them all
    methods:  # the keys are those under `methods`; a change reaches the methods that extend it
      otas:  # 1/16 of the width, and no pretrained trunk
        width: 48  # published: 768
        dropout: 0.0  # too few steps to need it
        features: {encoder: timm/resnet18.a1_in1k, size: [128, 128], grid: 4}
        text: {length: 16}  # one word a cell
        coattention: {layers: 1, heads: 2}  # 3 and 8 at full size
        trunk: {layers: 1, heads: 2, weights: null, entry_scale: 1}  # random weights
        asam: {layers: 1, heads: 2}  # 2 and 8 at full size
        train: {epochs: 8, batch_size: 32, learning_rate: 0.003, schedule: one_cycle}  # short and steep
      mutan: {fusion: {size: 40}}  # published: 1600
      mfh: {fusion: {size: 40}}  # published: 1200
      block_tucker: {fusion: {size: 80}}  # published: 1600
      updn:  # 1/16 of the width
        width: 64  # published: 1024
        features: {encoder: timm/resnet18.a1_in1k, size: [128, 128], grid: 4}
        text: {embedding: 32, length: 8, vectors: null}  # short questions, and no vectors to download
        train: {epochs: 8, learning_rate: 0.005}  # published: 40 and 0.002
      mfb: {fusion: {size: 32}, train: {learning_rate: 0.01}}  # published: 1000 and 0.0007
      mevf_san:  # and mevf_ban, which extends it
        features: {size: [32, 32]}  # published: 128
        mevf: {channels: 8, denoising_steps: 20, maml_steps: 5}  # a token amount
      cedo:  # MHO's rates keep their ratios to that one
        mho: {question: 0.005, image: 0.0075, classifier: 0.0075}  # published: 0.002, 0.003 and 0.003
      otas_with_cedo: {mho: {question: 0.003, image: 0.0045, classifier: 0.0045}}
      pointer:  # on the features that the other rows have
        width: 48  # 192 in other profiles
        features: {encoder: timm/resnet18.a1_in1k, library: timm, size: [128, 128], grid: 4, layer: null, augment: {copies: 0}}  # nothing more to fetch or encode
        text: {encoder: null, length: 16}  # learnt words
        train: {epochs: 8}
      pointer_rad: {pointer: {answer_names: false}}  # there is no text encoder
      pointer_boxes: {features: {grid: 4}, pointer: {answer_names: false}}

  cpu:  # real evidence on a laptop
    description: Real data, with narrower models than the papers' and other image features.
    datasets: [m2cai-vqla, m2cai-vqla-cv, m2cai-vqla-dev, slake, slake-cp, slake-vqla, slake-vqla-cv, vqa-rad, vqa-rad-cp, vqa-rad-cp-built, slake-dev, slake-cp-dev, slake-vqla-dev, vqa-rad-dev-framed]  # small, with no sign-up; slake-cp-built would add 9 runs a seed
    seeds: [0]  # for every row
    claim_seeds: [0, 1, 2]  # for the rows behind a claim, since one seed gives no verdict
    methods:
      otas:  # 1/12 of the width, and no pretrained trunk; chosen on SLAKE-VQLA's validation split
        width: 64  # published: 768
        features: {encoder: timm/resnet18.a1_in1k, size: [224, 224]}  # a newer training of the same architecture
        coattention: {heads: 4}  # 8 at full width
        trunk: {layers: 2, heads: 4, weights: null, entry_scale: 1}  # random weights
        asam: {layers: 1, heads: 4, logits: shared}  # 2 and 8 at full size; this size was tuned with one shared logit
        train: {epochs: 20, batch_size: 16, learning_rate: 0.002, schedule: one_cycle}  # a random trunk needs more and larger steps
      otas_tiny:  # the paper's features, depths and batch, with a shorter schedule
        width: 192
        features: {encoder: timm/resnet18.tv_in1k, size: [300, 256]}
        coattention: {heads: 8}
        trunk: {layers: 12, heads: 3, weights: timm/deit_tiny_patch16_224.fb_in1k, entry_scale: 10}
        asam: {layers: 2, heads: 8, logits: per_answer}
        train: {epochs: 12, batch_size: 64, learning_rate: 3.0e-4}
      gvle_lvit: {train: {learning_rate: 0.001}}  # each one's best in otas_baseline_search
      cat_vil: {train: {learning_rate: 0.0005}}
      otas_with_cedo: {mho: {question: 0.002, image: 0.003, classifier: 0.003}}  # the same ratios to that rate
      mutan: {fusion: {size: 128}}  # about 1/12 of 1600
      mfh: {fusion: {size: 100}}  # 1/12 of 1200
      block_tucker: {fusion: {size: 160}}  # chunks of 8; published: 80
      updn:  # 1/4 of the width
        width: 256  # published: 1024
        train: {epochs: 20}  # published: 40
      san: {width: 128, text: {embedding: 300}}  # and BAN and MEVF, which extend it; they cost more for their width
      mfb: {width: 128, fusion: {size: 128}, train: {learning_rate: 0.005}}  # likewise; a short unit vector needs larger steps
      mevf_san:  # and mevf_ban
        features: {size: [32, 32]}  # published: 128
        mevf: {channels: 16, denoising_steps: 300, maml_steps: 100}  # 1/4 of the channels

  paper:  # for a GPU or a cluster
    description: The papers' model sizes and training settings.
    datasets: [endovis18, endovis17, m2cai-vqla, m2cai-vqla-cv, slake, slake-cp, slake-cp-built, slake-vqla, slake-vqla-cv, vqa-rad, vqa-rad-cp, vqa-rad-cp-built, vqa-ce]  # EndoVis-18 needs a sign-up; VQA-CE is 25 GB
    seeds: [0, 1, 2, 3, 4]  # five, as in OTAS

studies:  # each is one table and one DVC stage, and runs rows × datasets × seeds
  otas_main:  # the name of its table and its stage
    title: Surgical question answering with localisation (OTAS Table 1)  # heads the table
    method: otas  # for rows that name none
    datasets: [endovis18, m2cai-vqla, slake-vqla]  # to train on; EndoVis-18 models are also scored on EndoVis-17
    columns: [parameters]
    figures:  # each kind, with the rows that it shows
      cases: [otas, gvle_lvit, cat_vil]  # Figure 4, in cases.html
      transport_plans: [otas]  # from words to image cells, in cases.html
      failures: [otas, gvle_lvit, cat_vil]  # accuracy by question type, and the commonest confusions
    robustness: {rows: [otas, gvle_lvit, cat_vil]}  # Figure 3: scored on corrupted test images too
    claim_datasets: [endovis18, m2cai-vqla-cv, slake-vqla-cv]  # where claims are judged; only their rows run on one that `datasets` lacks
    claims:  # for the report's ledger; each says that `row` scores above `against`
      OTAS answers better than GVLE-LViT: {row: otas, against: gvle_lvit, main: true}  # the best baseline at it; `main` marks the paper's main result
      OTAS answers better than CAT-ViL: {row: otas, against: cat_vil}
      OTAS localises better than CAT-ViL: {row: otas, against: cat_vil, metric: iou, main: true}  # the best baseline at it
      OTAS answers better than CAT-ViL on corrupted images: {row: otas, against: cat_vil, corrupted: true, datasets: [endovis18, m2cai-vqla, slake-vqla]}  # over all corruptions
      OTAS localises better than CAT-ViL on corrupted images: {row: otas, against: cat_vil, metric: iou, corrupted: true, datasets: [endovis18, m2cai-vqla, slake-vqla]}
    rows:  # each is a name and the settings that it changes
      prior: {method: prior}  # no image, no training
      question_only: {title: Question only, blind: true}  # the same network, with every image replaced by the mean image
      mutan: {method: mutan}  # the nine baselines, in the paper's order
      mfh: {method: mfh}
      visualbert: {method: visualbert}
      mcan: {method: mcan}
      block_tucker: {method: block_tucker}
      vqa_deit: {method: vqa_deit}
      visualbert_resmlp: {method: visualbert_resmlp}
      gvle_lvit: {method: gvle_lvit}
      cat_vil: {method: cat_vil}
      otas: {}

  otas_modules:  # what each module adds
    title: Removing one module at a time (OTAS Table 2)
    method: otas
    datasets: [endovis18, m2cai-vqla, slake-vqla]
    columns: [parameters, collapse]  # collapse: how alike OTAM's outputs end up
    figures: {collapse: [otas, without_transport_loss]}  # the same, for each epoch
    claim_datasets: [endovis18, m2cai-vqla-cv, slake-vqla-cv]
    claims:  # the paper's Answer 1
      OTAM improves localisation: {row: otas, against: without_otam, metric: iou}  # its main effect there
      OTAM improves answers: {row: otas, against: without_otam}  # its smaller one
      CAM improves answers: {row: otas, against: without_cam}  # the one-way co-attention
      ASAM improves answers: {row: otas, against: without_asam}  # its main effect there
    rows:  # add a line here for an ablation
      otas: {}
      without_otam: {title: Without OTAM, transport: false}  # neither its two maps nor its loss
      without_otam_more_parameters: {title: "Without OTAM, deeper CAM", transport: false, coattention: {layers: 6}}  # and twice the CAM
      without_cam: {title: Without CAM, coattention: {layers: 0}}
      without_asam: {title: Without ASAM, asam: false}  # a linear head on the mean token
      without_transport_loss: {title: Without transport loss, transport: {weight: 0}}  # not in the paper: the control for collapse

  otas_solvers:  # the lower bound against two iterative solvers
    title: Optimal transport solvers (OTAS Table 3)
    method: otas
    datasets: [endovis18, m2cai-vqla, slake-vqla]
    columns: [timing, collapse]  # timing: the rows' steps take turns in one process
    timed_at_full_size: true  # whatever the profile trains, except in the demo
    claim_datasets: [endovis18, m2cai-vqla-cv, slake-vqla-cv]
    claims:  # Answer 2; the bounds are our reading of "matches" and "half"
      Relaxed transport matches IPOT's accuracy: {row: relaxed, against: ipot, at_least: -1}  # at most a point below
      Relaxed transport takes about half of IPOT's step time: {row: relaxed, against: ipot, metric: step_ms, at_most: -40, datasets: [endovis18, slake-vqla]}  # in percent
    rows:  # methods.otas.transport has their settings
      sinkhorn: {title: Sinkhorn, transport: {solver: sinkhorn, direction: both}}  # in the log domain
      ipot: {title: IPOT, transport: {solver: ipot, direction: both}}  # proximal steps toward the exact plan
      relaxed: {title: Relaxed (OTAS)}  # OTAS

  otas_order:  # where OTAM sits, and which way it transports
    title: Position and direction of the transport (OTAS Table 4)
    method: otas
    datasets: [endovis18, m2cai-vqla, slake-vqla]
    columns: [collapse]
    claim_datasets: [endovis18, m2cai-vqla-cv, slake-vqla-cv]
    claims:  # Answers 3 and 4
      OTAM works better after CAM than before it: {row: otas, against: otam_before_cam}
      Transport from question to image improves answers: {row: otas, against: without_q_to_v}
      Transport from image to question improves answers: {row: otas, against: without_v_to_q}
    rows:  # Q is the question and V the image
      otam_before_cam: {title: OTAM before CAM, transport: {position: before}}  # the two modules swapped
      otas: {}  # CAM, then OTAM in both directions
      without_q_to_v: {title: Without Q to V, transport: {direction: image_to_question}}  # drops Eq. 8
      without_v_to_q: {title: Without V to Q, transport: {direction: question_to_image}}  # drops Eq. 7

  otas_text_encoders:  # where word and answer embeddings come from
    title: Question and answer embeddings (OTAS Table 5)
    method: otas
    datasets: [endovis18, m2cai-vqla, slake-vqla]
    claim_datasets: [endovis18, m2cai-vqla-cv, slake-vqla-cv]
    claims:  # Answer 6
      A medical text encoder improves answers: {row: pubmedbert, against: random}  # the better of the paper's two
    rows:  # text.encoder takes any Hugging Face encoder, or a folder with one
      none: {title: Without ASAM, asam: false}  # no answer embeddings
      random: {title: Learnt (OTAS)}  # learnt from scratch
      minilm: {title: MiniLM, text: {encoder: sentence-transformers/all-MiniLM-L6-v2}}  # not in the paper: small and general
      clinicalbert: {title: ClinicalBERT, text: {encoder: emilyalsentzer/Bio_ClinicalBERT}, profiles: [paper]}  # other profiles say "not run"
      pubmedbert: {title: PubMedBERT, text: {encoder: microsoft/BiomedNLP-BiomedBERT-base-uncased-abstract-fulltext}, profiles: [paper]}

  otas_answer_size:  # a sweep makes a row of each value, and a plot
    title: Size of the answer embeddings (OTAS Figure 5)
    method: otas
    datasets: [endovis18, m2cai-vqla, slake-vqla]
    columns: [parameters]
    claim_datasets: [endovis18, m2cai-vqla-cv, slake-vqla-cv]
    claims:  # Answer 5
      Larger answer embeddings improve answers: {row: asam.size=1.0, against: asam.size=0.167}  # the paper's choice, and our smallest
    sweeps:  # a setting and its values
      asam.size: [0.167, 0.5, 1.0, 1.333, 2.667]  # × the width: 128, 384, 768, 1024 and 2048 as published

  otas_baseline_search:  # it never sees a test row; the cpu profile takes each baseline's best
    title: Training settings of OTAS's two closest baselines (beyond the paper)
    datasets: [slake-vqla-dev]
    sweeps:
      train.learning_rate: [0.00025, 0.0005, 0.001, 0.002]
    rows:
      otas_16: {title: "OTAS, batch 16", method: otas, train: {batch_size: 16, epochs: 20}}
      gvle_lvit_16: {title: "GVLE-LViT, batch 16", method: gvle_lvit, train: {batch_size: 16, epochs: 20}}
      gvle_lvit_32: {title: "GVLE-LViT, batch 32", method: gvle_lvit, train: {batch_size: 32, epochs: 20}}
      gvle_lvit_long: {title: "GVLE-LViT, batch 32, 40 epochs", method: gvle_lvit, train: {batch_size: 32, epochs: 40}}
      cat_vil_16: {title: "CAT-ViL, batch 16", method: cat_vil, train: {batch_size: 16, epochs: 20}}
      cat_vil_32: {title: "CAT-ViL, batch 32", method: cat_vil, train: {batch_size: 32, epochs: 20}}
      cat_vil_long: {title: "CAT-ViL, batch 32, 40 epochs", method: cat_vil, train: {batch_size: 32, epochs: 40}}

  otas_reading_search:  # it never sees a test video; docs/methods.md says what was taken from it
    title: Readings of OTAS where its paper is silent, on DeiT-Tiny (beyond the paper)
    method: otas_tiny
    datasets: [m2cai-vqla-dev]
    base: plain
    columns: [collapse]
    settings:  # the plainest reading, in short runs
      asam: {logits: shared}
      trunk: {entry_scale: 1}
      train: {epochs: 6, learning_rate: 1.0e-4, schedule: plateau}
    rows:
      plain: {title: Plain}
      side_each: {title: "Side branch, own logits", transport: {side_branch: true}, asam: {logits: per_answer}}
      side_each_positions: {title: "Side branch, own logits, larger positions", transport: {side_branch: true}, asam: {logits: per_answer}, position_scale: 1}
      side_each_entry3: {title: "Side branch, own logits, entry 3", transport: {side_branch: true}, asam: {logits: per_answer}, trunk: {entry_scale: 3}}
      side_each_entry10: {title: "Side branch, own logits, entry 10", transport: {side_branch: true}, asam: {logits: per_answer}, trunk: {entry_scale: 10}}
      side_each_entry3_cycle: {title: "Side branch, own logits, entry 3, one cycle", transport: {side_branch: true}, asam: {logits: per_answer}, trunk: {entry_scale: 3}, train: {learning_rate: 3.0e-4, schedule: one_cycle}}
      each_entry3: {title: "Own logits, entry 3", asam: {logits: per_answer}, trunk: {entry_scale: 3}}
      entry10_cycle: {title: "Entry 10, one cycle", trunk: {entry_scale: 10}, train: {learning_rate: 3.0e-4, schedule: one_cycle}}
      each_entry10_cycle: {title: "Own logits, entry 10, one cycle", asam: {logits: per_answer}, trunk: {entry_scale: 10}, train: {learning_rate: 3.0e-4, schedule: one_cycle}}

  otas_tiny_search:  # nine trials for each row that OTAS is compared with, as OTAS had above
    title: Training settings of the rows beside OTAS on DeiT-Tiny (beyond the paper)
    method: otas_tiny
    datasets: [m2cai-vqla-dev]
    settings: {train: {epochs: 6}}
    sweeps:
      trunk.entry_scale: [1, 3, 10]
    rows:
      without_otam_flat: {title: "Without OTAM, flat 0.0001", transport: false, train: {learning_rate: 1.0e-4, schedule: plateau}}
      without_otam: {title: "Without OTAM, cycle to 0.0003", transport: false}
      without_otam_fast: {title: "Without OTAM, cycle to 0.0006", transport: false, train: {learning_rate: 6.0e-4}}
      without_asam_flat: {title: "Without ASAM, flat 0.0001", asam: false, train: {learning_rate: 1.0e-4, schedule: plateau}}
      without_asam: {title: "Without ASAM, cycle to 0.0003", asam: false}
      without_asam_fast: {title: "Without ASAM, cycle to 0.0006", asam: false, train: {learning_rate: 6.0e-4}}
      cat_vil_flat: {title: "CAT-ViL, flat 0.0001", method: cat_vil_tiny, train: {learning_rate: 1.0e-4, schedule: plateau}}
      cat_vil: {title: "CAT-ViL, cycle to 0.0003", method: cat_vil_tiny}
      cat_vil_fast: {title: "CAT-ViL, cycle to 0.0006", method: cat_vil_tiny, train: {learning_rate: 6.0e-4}}

  otas_tiny:  # each rival has its best settings from the search above
    title: OTAS on a pretrained DeiT-Tiny, on five folds of surgical videos (beyond the paper)
    method: otas_tiny
    datasets: [m2cai-vqla-cv]
    columns: [parameters, collapse]
    claims:
      On DeiT-Tiny, OTAS answers better than the blind prior: {row: otas_tiny, against: prior}
      On DeiT-Tiny, OTAS localises better than the blind prior: {row: otas_tiny, against: prior, metric: iou}
      On DeiT-Tiny, OTAS answers better than CAT-ViL: {row: otas_tiny, against: cat_vil_tiny}
      On DeiT-Tiny, OTAS localises better than CAT-ViL: {row: otas_tiny, against: cat_vil_tiny, metric: iou}
      On DeiT-Tiny, OTAM improves answers: {row: otas_tiny, against: without_otam}
      On DeiT-Tiny, OTAM helps answers, all else equal: {row: otas_tiny, against: without_otam_alike}
      On DeiT-Tiny, OTAM improves localisation: {row: otas_tiny, against: without_otam, metric: iou}
      On DeiT-Tiny, ASAM improves answers: {row: otas_tiny, against: without_asam}
    rows:
      prior: {method: prior, profiles: [cpu]}
      cat_vil_tiny: {method: cat_vil_tiny, train: {learning_rate: 6.0e-4}, profiles: [cpu]}
      otas_tiny: {profiles: [cpu]}
      without_otam: {title: Without OTAM, transport: false, trunk: {entry_scale: 1}, train: {learning_rate: 1.0e-4, schedule: plateau}, profiles: [cpu]}
      without_asam: {title: Without ASAM, asam: false, train: {learning_rate: 6.0e-4}, profiles: [cpu]}
      # Two checks of how much the rows' different training settings matter. Nothing is chosen by them.
      otas_fast: {title: OTAS at the rate of CAT-ViL, train: {learning_rate: 6.0e-4}, profiles: [cpu]}
      without_otam_alike: {title: "Without OTAM, trained as OTAS is", transport: false, profiles: [cpu]}

  otas_first_epochs:  # what a CPU can afford at published size; otas_main has all 80 epochs
    title: OTAS at published size, for the first 20 of its 80 epochs (beyond the paper)
    datasets: [m2cai-vqla]
    seeds: [0]
    columns: [parameters, collapse]
    rows:
      prior: {method: prior, profiles: [paper]}
      otas_20: {title: "OTAS, 20 epochs", method: otas, train: {epochs: 20}, profiles: [paper]}

  cedo_cp:  # answer priors differ between train and test
    title: Radiology VQA under changing priors (CEDO Table 1)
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

  cedo_standard:  # the usual splits
    title: Radiology VQA on the standard splits (CEDO Table 2)
    method: cedo
    datasets: [slake, vqa-rad]  # vqa-rad is the authors' file; vqa-rad-original is read from the source
    figures: {selection: [updn, rmlvqa, cedo], failures: [updn, rmlvqa, cedo]}
    robustness: {rows: [updn, rmlvqa, cedo], datasets: [slake], seeds: [0]}  # beyond the paper; VQA-RAD's test images are all in train
    claims:  # section 4.3
      CEDO beats RMLVQA on the standard splits: {row: cedo, against: rmlvqa, main: true}
    claim_seeds: [0, 1, 2, 3, 4]
    rows:
      prior: {method: prior}
      question_only: {title: Question only, blind: true}  # CEDO, with every image replaced by the mean image
      san: {method: san}
      mfb: {method: mfb}
      ban: {method: ban}
      updn: {method: updn}
      mevf_san: {method: mevf_san}
      mevf_ban: {method: mevf_ban}
      rubi: {method: rubi}
      lpf: {method: lpf, debias: {gamma: 2}}  # its authors' γ for a standard split
      gge_iter: {method: gge_iter}
      rmlvqa: {method: rmlvqa}
      cedo: {}
      without_glove: {title: CEDO without GloVe, text: {vectors: null}, profiles: [cpu], seeds: [0, 1, 2]}  # not in the paper: random word embeddings

  cedo_released:  # the same two methods, with every choice of their code
    title: RMLVQA and CEDO exactly as released (CEDO Table 1)
    datasets: [slake-cp]
    base: rmlvqa_released
    columns: [flips, calibration]
    figures: {calibration: [rmlvqa_released, cedo_released]}  # risk against coverage
    claims:
      CEDO beats RMLVQA, both as released: {row: cedo_released, against: rmlvqa_released, main: true}
    claim_seeds: [0, 1, 2, 3, 4]
    rows:
      rmlvqa_released: {method: rmlvqa_released}
      cedo_released: {method: cedo_released}

  cedo_regions:  # a download of 380 MB
    title: The headline rows on the authors' own region features (CEDO Tables 1 and 2)
    method: cedo_released
    datasets: [slake-cp, vqa-rad-cp, slake, vqa-rad]
    settings: {features: {regions: cedo-regions}}
    claims:
      CEDO beats RMLVQA on its own features: {row: cedo, against: rmlvqa, main: true}
    rows:
      updn: {method: updn, profiles: [paper]}
      rmlvqa: {method: rmlvqa_released, profiles: [paper]}
      cedo:
        profiles: [paper]
        per_dataset: {vqa-rad: {gms: {blank_length: 22}}, vqa-rad-cp: {gms: {blank_length: 22}}}  # as released

  cedo_vqa_ce:  # natural images, with ten answers to each question
    title: Counterexamples to shortcuts in VQA v2 (CEDO Table 3)
    method: cedo
    datasets: [vqa-ce]  # trained on VQA v2's train split, and scored on its validation split
    settings:  # for every row; on the real data, add `text: {vectors: PATH/glove.6B.300d.txt}`
      features: {regions: .}  # the region files in the dataset's own folder
      answers: {soft: true, least_rows: 9}  # targets from the votes; rarer answers are no class
      train: {batch_size: 512}  # as in the CEDO release
    claims:  # section 4.3
      CEDO beats RMLVQA on natural images: {row: cedo, against: rmlvqa}  # over all questions
    rows:  # in the paper's order
      prior: {method: prior}
      san: {method: san}
      updn: {method: updn, answers: {loss: binary}}  # with its usual loss for soft targets
      rmlvqa: {method: rmlvqa}
      mscd: {method: mscd}  # a reconstruction
      cedo: {}

  cedo_modules:  # what each module adds
    title: MHO, GMS and DLR, alone and left out (CEDO Table 4)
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

  cedo_learning_rates:  # MHO's three rates
    title: MHO's learning rates (CEDO Figure 4)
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

  lpf_settings:  # nothing is chosen from it; docs/baselines.md says what it shows
    title: LPF with its authors' other settings (beyond the paper)
    method: lpf
    datasets: [slake-cp, vqa-rad-cp]
    columns: [flips]
    rows:
      lpf: {profiles: [cpu]}
      gamma_2: {title: "γ = 2, as for a standard split", debias: {gamma: 2}, profiles: [cpu]}
      slow: {title: "Their rate, 0.0003", train: {learning_rate: 3.0e-4}, profiles: [cpu]}

  cedo_built_splits:  # how much of a result belongs to one split
    title: CP splits built anew by the paper's 3:1 rule (beyond the paper)
    datasets: [slake-cp-built, vqa-rad-cp-built]  # from our builder
    sweeps:  # applied to every row
      cp_split.seed: [0, 1, 2]  # decides which questions go to train and which to test
    rows:
      updn: {method: updn}
      rmlvqa: {method: rmlvqa}
      cedo: {method: cedo}

  recipe_search:  # it never sees a test row; docs/beyond.md says how `best` was taken from it
    title: Changes to our recipes, on validation data (beyond the papers)
    datasets: [slake-dev, vqa-rad-dev-framed, slake-cp-dev, slake-vqla-dev]
    base: single
    rows:
      single:
        method: pointer_boxes
        per_dataset: {slake-dev: {method: pointer_slake}, vqa-rad-dev-framed: {method: pointer_rad}, slake-cp-dev: {method: pointer_cp}}
      altered:
        method: pointer_boxes
        per_dataset: {slake-dev: {method: pointer_slake}, vqa-rad-dev-framed: {method: pointer_rad}, slake-cp-dev: {method: pointer_cp}}
        features: {augment: {copies: 4}}
        train: {average: 0.99}
      siglip:
        method: pointer_slake
        per_dataset: {vqa-rad-dev-framed: {method: pointer_rad}, slake-cp-dev: {method: pointer_cp}}
        datasets: [slake-dev, vqa-rad-dev-framed, slake-cp-dev]
        features: {encoder: google/siglip-base-patch16-224, layer: 8, grid: 7}
      tuned:
        method: pointer_boxes
        per_dataset: {slake-dev: {method: pointer_slake}}
        datasets: [slake-dev, slake-vqla-dev]
        features: {finetune: 2}
        train: {epochs: 12, encoder_rate: 1.0e-4, together: 16, average: 0.99}
      altered_long:
        method: pointer_boxes
        datasets: [slake-vqla-dev]
        features: {augment: {copies: 4}}
        train: {epochs: 60, average: 0.99}
      single_and_altered: {method: pointer, ensemble: [single, altered]}
      single_and_siglip: {method: pointer, ensemble: [single, siglip], datasets: [slake-dev, vqa-rad-dev-framed, slake-cp-dev]}
      altered_and_siglip: {method: pointer, ensemble: [altered, siglip], datasets: [slake-dev, vqa-rad-dev-framed, slake-cp-dev]}
      all_three: {method: pointer, ensemble: [single, altered, siglip], datasets: [slake-dev, vqa-rad-dev-framed, slake-cp-dev]}
      altered_and_long: {method: pointer, ensemble: [altered, altered_long], datasets: [slake-vqla-dev]}
      single_and_long: {method: pointer, ensemble: [single, altered_long], datasets: [slake-vqla-dev]}
      with_tuned: {method: pointer, ensemble: [altered, siglip, tuned], datasets: [slake-dev]}
      general:  # no candidate: it shows what the default gets
        method: general
        boxes: false
        per_dataset: {slake-vqla-dev: {boxes: true}}

  beyond:  # our own recipes, chosen without the test sets
    title: Our own recipes, and the two papers crossed (beyond the papers)
    datasets: [slake, vqa-rad, slake-cp, slake-vqla, endovis18]  # EndoVis takes SLAKE-VQLA's recipe, untried
    claims:
      Our recipe answers better than CEDO: {row: best, against: cedo}  # which has weaker features
      Our recipe answers better than OTAS: {row: best, against: otas}
      Our recipe localises better than OTAS: {row: best, against: otas, metric: iou}  # by the true IoU when held out
      Our recipe answers better than its single network: {row: best, against: best_single}
      Our recipe tells yes from no better than CEDO: {row: best, against: cedo, metric: yes_no_balanced}  # a constant answer scores 50
    rows:  # `datasets` limits a row to some of the study's
      cedo: {method: cedo, datasets: [slake, vqa-rad, slake-cp]}
      otas: {method: otas, datasets: [slake-vqla, endovis18]}
      best:  # for each dataset, the best in recipe_search
        title: Our recipe
        method: pointer
        ensemble: [best_single, best_altered]  # where there are boxes
        per_dataset:
          slake: {ensemble: [best_altered, best_siglip]}
          vqa-rad: {ensemble: [best_single, best_siglip]}
          slake-cp: {ensemble: [best_single, best_siglip]}
      best_single:  # one network on frozen DINOv2
        title: Single network
        method: pointer_boxes
        per_dataset: {slake: {method: pointer_slake}, vqa-rad: {method: pointer_rad}, slake-cp: {method: pointer_cp}}
      best_altered:
        title: Member on altered copies
        method: pointer_boxes_long
        per_dataset: {slake: {method: pointer_slake_altered}}
        datasets: [slake, slake-vqla, endovis18]
      best_siglip:
        title: Member on SigLIP
        method: pointer_slake_siglip
        per_dataset: {vqa-rad: {method: pointer_rad_siglip}, slake-cp: {method: pointer_cp_siglip}}
        datasets: [slake, vqa-rad, slake-cp]
      best_without_mismatch: {title: "Single network, no made-up rows", method: pointer, datasets: [slake-cp]}  # what the made-up rows add
      best_question_only: {title: "Single network, question only", method: pointer_cp, blind: true, datasets: [slake-cp]}  # and what the image adds
      biomedclip:  # needs the open-clip extra
        title: Ours on BiomedCLIP (untried)
        method: pointer
        features: {encoder: microsoft/BiomedCLIP-PubMedBERT_256-vit_base_patch16_224, library: open_clip, grid: 7}
        datasets: [slake, vqa-rad]
        profiles: [paper]
      rad_dino:
        title: Ours on RAD-DINO (untried)
        method: pointer
        features: {encoder: microsoft/rad-dino, size: [518, 518]}
        datasets: [slake, vqa-rad]
        profiles: [paper]
      cedo_with_otas: {method: cedo_with_otas, datasets: [slake]}  # the transport loss and answer embeddings
      otas_with_cedo: {method: otas_with_cedo, datasets: [slake-vqla, endovis18]}  # MHO, GMS and DLR
      prior: {method: prior}
      smolvlm:  # an example of a row from a file; docs/own-data.md shows how its answers were made
        title: SmolVLM-256M
        predictions: {slake: reports/answers/smolvlm.jsonl}
        profiles: [cpu, paper]
      smolvlm_blind: {title: "SmolVLM-256M, black image", predictions: {slake: reports/answers/smolvlm-blind.jsonl}, profiles: [cpu, paper]}
      rarer_prior: {method: rarer_prior, datasets: [slake-cp]}  # the same, with the rarer of yes and no
