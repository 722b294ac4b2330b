"""The headers that the field's files use for each of our columns."""

from collections.abc import Mapping, Sequence

from pipeline.datasets.user.rows import CHOICE_COLUMNS

Aliases = Mapping[str, Sequence[str]]
"""Other headers for each of our columns, in order of preference."""

_TRUTH = ("ground_truth", "gt", "gt_answer", "true_answer")
_RARER_TRUTH = ("target", "gold", "gold_answer", "correct_answer", "answer_gt", "reference_answer")
EXPLICIT_TRUTH = (*_TRUTH, *_RARER_TRUTH)
"""These name the true answer, whereas `answer` may be the model's."""
POSSIBLE_TRUTH = ("label", "labels", "solution", "reference", "answers")
ONE_CELL_BOX = "box"

QUESTION_ALIASES: Aliases = {
    "id": (
        *("question_id", "qid", "qa_id", "doc_id", "sample_id", "custom_id"),
        *("idx", "index", "key"),
    ),
    "image": (
        *("image_name", "img_name", "image_path", "file_name", "figure_path"),
        *("image_id", "images"),
    ),
    "question": ("prompt", "text"),
    "answer": ("answers", *_TRUTH, "reference"),
    "choices": ("options",),
    "patient": ("patient_id", "subject_id", "mrn"),
    "study": ("study_id", "study_uid", "study_instance_uid", "accession_number"),
    ONE_CELL_BOX: ("bbox", "gt_bbox", "gt_box", "true_box", "bounding_box", "bboxes", "boxes"),
    **{name: (f"option_{name[-1]}", name[-1], f"op{name[-1]}") for name in CHOICE_COLUMNS},
}
PREDICTION_ALIASES: Aliases = {
    **QUESTION_ALIASES,
    "question": ("prompt",),
    "probability": ("confidence", "prob"),
    "prediction": (
        *("pred", "predict", "predicted", "predicted_answer", "answer_pred", "pred_answer"),
        *("model_answer", "model_output", "output", "response", "generated", "generation"),
        *("completion", "text"),
    ),
}
FALLBACK_ALIASES: Aliases = {
    "answer": (*_RARER_TRUTH, "label", "labels"),
    "prediction": ("assistant",),
}
"""Headers that count only in a table that has no other for the column."""
