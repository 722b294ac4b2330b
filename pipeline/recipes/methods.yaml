# Each method at the size that its paper or its released code states. docs/settings.md lists the keys.
# `gms: true` is short for `gms: {enabled: true}`.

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
