"""What the records say of a paper, in two or three plain sentences."""

from collections import Counter
from statistics import median

from pipeline.reporting.claims.numbers import CLOSE, Number, Ranking
from pipeline.reporting.claims.verdicts import DECIDED, INCONCLUSIVE, Finding, Judged


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _come_back(paper: str, numbers: list[Number], ran: bool) -> str:
    if not numbers:
        cause = "none of our runs has its data" if ran else "none of its studies has run"
        return f"No published number can be checked, since {cause}."
    close = sum(x.close for x in numbers)
    text = f"{close} of the {len(numbers)} published numbers that we ran come back"
    text += f" within {CLOSE} points"
    if own := [x for x in numbers if x.row == paper.lower() and x.metric == "accuracy"]:
        gaps = (
            f"{x.difference:+z.1f} on {x.data_title}".replace("-", "−", x.difference < 0)
            for x in own
        )
        text += f"; {paper}'s own accuracy is off by {_listed(list(gaps))}"
    return f"{text}."


def _rank_alike(rankings: list[Ranking]) -> str:
    used = [x for x in rankings if not x.other_data] or rankings
    values = sorted(x.correlation for x in used)
    middle = median(values)
    how = "much as" if middle >= 0.7 else "only loosely as" if middle >= 0.3 else "otherwise than"
    span = " to ".join(
        dict.fromkeys(f"{x:z.2f}".replace("-", "−") for x in (values[0], values[-1]))
    )
    start = "On our other data, its" if used[0].other_data else "Its"
    tables = f"{len(used)} table{'s' * (len(used) > 1)}"
    return f"{start} methods rank {how} published (Spearman's ρ {span}, in {tables})."


def _tally(findings: list[Finding]) -> str:
    counts = Counter(finding.verdict for finding in findings)
    shown = [x for x in (*DECIDED, INCONCLUSIVE) if counts[x]]
    return _listed([f"{counts[verdict]} {verdict}" for verdict in shown]) if shown else ""


def _hold(lines: list[Judged]) -> str:
    oracle, held = _tally([x.oracle for x in lines]), _tally([x.held_out for x in lines])
    if not (oracle or held):
        return "No claim has a verdict, which takes real data and more than one seed."
    oracle, held = (tally or "undecided" for tally in (oracle, held))
    return f"By the papers' rule, the claims come out as {oracle}; held out, as {held}."


def answer(
    paper: str, lines: list[Judged], numbers: list[Number], rankings: list[Ranking]
) -> list[str]:
    """`paper` is empty for the studies that reproduce none."""
    sentences = [_come_back(paper, numbers, any(x.pairs for x in lines))] if paper else []
    return [*sentences, *([_rank_alike(rankings)] if rankings else []), _hold(lines)]
