"""`score` refuses what training and `audit` refuse."""

import pytest

from pipeline.config.own_datasets import TableFile
from pipeline.errors import UserError
from pipeline.tools.scoring import score_table

BOXES = "answer,prediction,x1,y1,x2,y2,pred_x1,pred_y1,pred_x2,pred_y2,width,height\n"
SPLITS = "answer,prediction,split\nup,up,train\nup,down,held_out\n"


def scored(tmp_path, text, suffix="csv", **options):
    (path := tmp_path / f"table.{suffix}").write_text(text)
    return score_table(TableFile(table=str(path), **options))


@pytest.mark.parametrize(
    ("text", "suffix", "message"),
    [
        (
            'answer,prediction\nup,up\nup,"down\nup,up\n',
            "csv",
            "row 3: it has a quote that is never",
        ),
        ('answer;prediction\nup;up\nup;"down', "csv", "row 3: it has a quote that is never"),
        (SPLITS, "csv", "row 3: the split 'held_out' is not"),
        (SPLITS.replace("held_out", "val"), "csv", "no test rows"),
        (BOXES + "a,a,10,10,90,20,10,10,20,20,50,50\n", "csv", "row 2: the box leaves its image"),
        (BOXES + "a,a,0,0,0.5,0.5,10,10,20,20,50,50\n", "csv", "boxes must be in pixels"),
        ("question,answer,prediction\nWhy?,a,a\n,a,a\n", "csv", "row 3: the question is empty"),
        ('[{"answer": "a", "prediction": "\\udc00"}]', "json", "row 1: it has half a character"),
    ],
    ids=range(8),
)
def test_a_fault_is_named_by_its_row(tmp_path, text, suffix, message):
    with pytest.raises(UserError, match=message):
        scored(tmp_path, text, suffix)


def test_a_split_can_be_named_and_a_closed_quote_may_hold_a_line_break(tmp_path):
    assert scored(tmp_path, SPLITS, splits={"test": "held_out"})["accuracy"] == 0
    assert scored(tmp_path, 'answer,prediction\nleft lung,"left\nlung"')["accuracy"] == 100


def test_no_row_drops_out_of_both_accuracies(tmp_path, capfd):
    rows = ["yes,yes,Yes/No", "no,yes,", "no,no,CLOSED", "2,2,number", "ct,mri,other", "ct,ct,"]
    found = scored(tmp_path, "\n".join(["answer,prediction,answer_type", *rows, "a,a,Open-ended"]))
    assert (found["accuracy_closed"], found["accuracy_open"]) == (66.6667, 75)
    assert "(empty), number, other, yes/no" in capfd.readouterr().err
