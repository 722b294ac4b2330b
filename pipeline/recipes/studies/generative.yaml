title: A small generative model, with and without the image (beyond the papers)
datasets: [slake, slake-cp]
claims:
  SmolVLM uses the image: {row: smolvlm, against: smolvlm_blind, metric: accuracy_read}
  SmolVLM beats the blind prior: {row: smolvlm, against: prior, metric: accuracy_read}
  CEDO beats SmolVLM: {row: cedo, against: smolvlm, metric: accuracy_read}
robustness:
  rows: [smolvlm, cedo]
  datasets: [slake]
  seeds: [0]
  corruptions: [gaussian_noise, defocus_blur, contrast, jpeg_compression]
  severities: [3]
  images: 32
rows:
  prior: {method: prior}
  rarer_prior: {method: rarer_prior, datasets: [slake-cp]}
  cedo: {method: cedo}
  smolvlm: {title: SmolVLM-256M, model: HuggingFaceTB/SmolVLM-256M-Instruct, profiles: [cpu, paper]}
  smolvlm_blind:
    title: SmolVLM-256M, black image
    model: HuggingFaceTB/SmolVLM-256M-Instruct
    blind: true
    profiles: [cpu, paper]
