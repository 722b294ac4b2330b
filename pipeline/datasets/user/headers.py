"""The headers that the field's files have for our columns. The first that a file has stands."""

from collections.abc import Mapping, Sequence
from string import ascii_lowercase

Usual = Mapping[str, Sequence[str]]
CHOICE_COLUMNS = [f"choice_{letter}" for letter in ascii_lowercase[:10]]

OF_QUESTIONS: Usual = {
    "id": ("question_id", "qid", "id", "qa_id", "doc_id", "sample_id", "idx", "index", "key"),
    "image": (
        "image_name",
        "img_name",
        "image_path",
        "file_name",
        "figure_path",
        "image_id",
        "images",
    ),
    "question": ("prompt", "text"),
    "answer": ("answers", "ground_truth", "gt", "gt_answer", "true_answer", "reference"),
    "choices": ("options",),
    "patient": ("patient_id", "subject_id", "mrn"),
    "study": ("study_id", "study_uid", "study_instance_uid", "accession_number"),
    **{name: (f"option_{name[-1]}", name[-1]) for name in CHOICE_COLUMNS},
}
OF_PREDICTIONS: Usual = {
    **OF_QUESTIONS,
    "question": ("prompt",),
    "probability": ("confidence", "prob"),
    "prediction": (
        *("pred", "predicted", "predicted_answer", "answer_pred", "pred_answer", "model_answer"),
        *("model_output", "output", "response", "generated", "generation", "completion", "text"),
    ),
}
