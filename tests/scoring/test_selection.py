"""The rules that choose an epoch."""

from pipeline.scoring.selection import flips, held_out, select_epochs


def test_each_rule_reads_only_its_own_split():
    history = {"validation/accuracy": [1, 5, 5, 2], "test/accuracy": [1, 2, 9, 3]}
    assert select_epochs(history) == {"validation": 1, "last": 3, "test_best": 2}
    assert held_out(select_epochs(history)) == "validation"
    assert held_out(select_epochs({"test/accuracy": [9, 1]})) == "last"


def test_with_boxes_validation_goes_by_the_true_iou_and_the_oracle_by_the_published():
    curves = {"accuracy": [4, 2, 2], "iou": [0, 3, 0], "iou_published": [0, 0, 3]}
    history = {
        f"{split}/{name}": x for split in ("validation", "test") for name, x in curves.items()
    }
    assert select_epochs(history) == {"validation": 1, "last": 2, "test_best": 2}


def test_a_run_flips_whenever_its_share_of_yes_crosses_a_half():
    assert flips({"test/yes_share": [0, 9, 92, 99, 44, 68, 20, 31]}) == 4
    assert flips({"test/accuracy": [1, 99]}) is None
