# Each profile lists its datasets and seeds, and may scale the methods down.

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
  on_request: [m2cai-vqla, m2cai-vqla-cv, slake-vqla, slake-vqla-cv, slake-cp-built, vqa-rad-cp-built, vqa-ce]  # packaged studies run on these only if `only` asks
  cpu_fallback: false  # a GPU that cannot be used is an error, since the CPU would take months
  seeds: [0, 1, 2, 3, 4]  # five, as in OTAS
