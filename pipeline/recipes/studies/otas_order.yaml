# Where OTAM sits, and which way it transports.
title: Position and direction of the transport (OTAS Table 4)
paper: OTAS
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
published:  # the paper's figures, in percent; its mIoU is `iou_published`
  source: OTAS Table 4
  metrics: [accuracy, f1_macro, iou_published]
  datasets:
    endovis18:
      otam_before_cam: [67.90, 37.28, 77.56]
      otas: [68.48, 37.81, 78.89]
      without_q_to_v: [67.95, 37.37, 78.15]
      without_v_to_q: [68.06, 37.40, 78.23]
