# The papers' own figures, in percent. They appear only in columns headed as published.
# OTAS: Zhu et al., "Alignment before Awareness", 2024. Its mIoU is on the scale of `iou_published`.
# CEDO: Zhu et al., "Cause-Effect Driven Optimization for Robust Medical VQA", 2025.

otas_main:
  source: OTAS Table 1
  metrics: [accuracy, f1_macro, iou_published]
  datasets:
    endovis18:
      mutan: [62.83, 33.95, 76.39]
      mfh: [62.83, 32.54, 75.92]
      visualbert: [62.68, 33.29, 73.91]
      mcan: [62.85, 33.38, 75.26]
      block_tucker: [62.01, 32.86, 76.53]
      vqa_deit: [61.04, 31.56, 73.41]
      visualbert_resmlp: [63.01, 33.90, 73.52]
      gvle_lvit: [66.59, 36.14, 76.25]
      cat_vil: [64.52, 33.21, 77.05]
      otas: [68.48, 37.81, 78.89]
    endovis17:
      mutan: [42.42, 34.82, 72.18]
      mfh: [41.03, 35.00, 72.16]
      visualbert: [40.05, 33.81, 70.73]
      mcan: [41.37, 29.32, 70.29]
      block_tucker: [42.21, 35.15, 72.88]
      vqa_deit: [37.97, 28.58, 69.09]
      visualbert_resmlp: [41.90, 33.70, 71.37]
      gvle_lvit: [45.76, 24.89, 72.75]
      cat_vil: [44.91, 36.22, 73.22]
      otas: [48.62, 37.50, 75.83]

otas_modules:
  source: OTAS Table 2
  metrics: [accuracy, f1_macro, iou_published]
  datasets:
    endovis18:
      otas: [68.48, 37.81, 78.89]
      without_otam: [67.65, 37.06, 77.68]
      without_otam_more_parameters: [67.76, 37.22, 77.81]
      without_cam: [67.83, 37.28, 77.93]
      without_asam: [67.41, 36.91, 77.97]
    endovis17:
      otas: [48.62, 37.50, 75.83]
      without_otam: [47.35, 36.94, 74.16]
      without_otam_more_parameters: [47.48, 37.02, 74.40]
      without_cam: [47.54, 37.10, 74.44]
      without_asam: [47.10, 36.71, 74.25]

otas_solvers:  # the step's milliseconds are from a V100
  source: OTAS Table 3
  metrics: [accuracy, f1_macro, iou_published, step_ms]
  datasets:
    endovis18:
      sinkhorn: [65.57, 35.95, 76.56, 567]
      ipot: [68.53, 37.80, 78.92, 543]
      relaxed: [68.48, 37.81, 78.89, 280]

otas_order:
  source: OTAS Table 4
  metrics: [accuracy, f1_macro, iou_published]
  datasets:
    endovis18:
      otam_before_cam: [67.90, 37.28, 77.56]
      otas: [68.48, 37.81, 78.89]
      without_q_to_v: [67.95, 37.37, 78.15]
      without_v_to_q: [68.06, 37.40, 78.23]

otas_text_encoders:
  source: OTAS Table 5
  metrics: [accuracy, f1_macro, iou_published]
  datasets:
    endovis18:
      none: [67.41, 36.91, 77.97]
      random: [68.48, 37.81, 78.89]
      clinicalbert: [70.72, 40.65, 79.54]
      pubmedbert: [71.62, 39.06, 79.60]

cedo_cp:
  source: CEDO Table 1
  metrics: [accuracy, accuracy_open, accuracy_closed]
  datasets:
    slake-cp: &slake-cp
      san: [26.02, 48.30, 6.42]
      mfb: [30.56, 55.70, 8.44]
      ban: [17.50, 30.90, 5.72]
      updn: [31.45, 59.90, 6.42]
      mevf_san: [18.62, 32.60, 6.33]
      mevf_ban: [19.33, 35.00, 5.54]
      rubi: [33.88, 60.30, 10.64]
      lpf: [40.34, 43.70, 37.38]
      gge_iter: [35.05, 61.30, 11.96]
      rmlvqa: [76.42, 60.50, 90.41]
      cedo: [79.27, 66.70, 90.33]
    vqa-rad-cp: &vqa-rad-cp
      san: [16.29, 59.73, 6.05]
      mfb: [22.53, 72.12, 10.84]
      ban: [17.30, 67.70, 5.42]
      updn: [26.67, 74.78, 15.33]
      mevf_san: [22.11, 68.14, 11.26]
      mevf_ban: [19.07, 62.39, 8.86]
      rubi: [81.27, 60.62, 86.13]
      lpf: [41.52, 65.04, 35.97]
      gge_iter: [21.60, 51.33, 14.60]
      rmlvqa: [89.45, 69.03, 94.26]
      cedo: [92.07, 73.45, 96.45]

cedo_standard:
  source: CEDO Table 2
  metrics: [accuracy, accuracy_open, accuracy_closed]
  datasets:
    slake: &slake
      san: [76.00, 74.00, 79.10]
      mfb: [73.89, 71.63, 77.40]
      ban: [76.25, 75.97, 76.68]
      updn: [81.34, 79.84, 83.65]
      mevf_san: [75.97, 74.72, 77.88]
      mevf_ban: [77.76, 75.97, 80.53]
      rubi: [78.42, 76.43, 81.49]
      lpf: [75.59, 73.33, 79.09]
      gge_iter: [79.83, 79.22, 80.77]
      rmlvqa: [81.43, 80.47, 82.93]
      cedo: [83.41, 81.09, 87.02]
    vqa-rad: &vqa-rad
      san: [52.89, 31.64, 65.50]
      mfb: [54.10, 41.90, 62.13]
      ban: [55.43, 48.60, 59.93]
      updn: [66.74, 51.40, 76.47]
      mevf_san: [60.71, 40.65, 74.05]
      mevf_ban: [62.34, 43.09, 75.14]
      rubi: [51.22, 36.87, 60.66]
      lpf: [56.32, 49.72, 60.66]
      gge_iter: [65.19, 49.16, 75.74]
      rmlvqa: [65.41, 49.16, 76.10]
      cedo: [67.41, 58.66, 73.16]

cedo_released:
  source: CEDO Table 1
  metrics: [accuracy, accuracy_open, accuracy_closed]
  datasets:
    slake-cp:
      rmlvqa_released: [76.42, 60.50, 90.41]
      cedo_released: [79.27, 66.70, 90.33]

cedo_regions:
  source: CEDO Tables 1 and 2
  metrics: [accuracy, accuracy_open, accuracy_closed]
  datasets: {slake-cp: *slake-cp, vqa-rad-cp: *vqa-rad-cp, slake: *slake, vqa-rad: *vqa-rad}

cedo_vqa_ce:  # SAN's "easy" figure is as printed; its other two imply about 68
  source: CEDO Table 3
  metrics: [accuracy, accuracy_counterexample, accuracy_easy]
  datasets:
    vqa-ce:
      san: [55.61, 26.64, 24.96]
      updn: [63.52, 33.91, 76.69]
      rmlvqa: [58.05, 35.01, 68.21]
      mscd: [58.82, 35.67, 69.12]
      cedo: [60.05, 35.71, 71.03]

cedo_modules:
  source: CEDO Table 4
  metrics: [accuracy, accuracy_open, accuracy_closed]
  datasets:
    slake-cp:
      baseline: [76.42, 60.50, 90.41]
      with_mho: [78.01, 64.10, 90.24]
      with_gms: [78.33, 64.60, 90.41]
      with_dlr: [78.94, 65.70, 90.59]
      cedo: [79.27, 66.70, 90.33]
