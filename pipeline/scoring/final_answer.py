"""A generative model's final answer and its box, taken apart from its reasoning."""

import re
from collections.abc import Sequence
from typing import NamedTuple

TAG, BOXED, ANNOUNCED = "in <answer>", "in \\boxed{}", "after 'Final answer:'"
AFTER_REASONING, WHOLE, UNFINISHED = "after the reasoning", "as the whole text", "unfinished"

_MAY_BE_MARKED = re.compile(r"[<\\\[:：#◁]")
_REASONING_MARKS = {
    "<(?:think|thinking|reasoning)>": "</(?:think|thinking|reasoning)>",
    "<unused94>": "<unused95>",  # MedGemma
    r"\[think\]": r"\[/think\]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "## Thinking": "## Final Response",  # HuatuoGPT
}
_REASONING_STARTS = re.compile("|".join(_REASONING_MARKS), re.IGNORECASE)
_REASONING_ENDS = re.compile("|".join(_REASONING_MARKS.values()), re.IGNORECASE)
_TAG_STARTS, _TAG_ENDS = re.compile("(?i)<answer>"), re.compile("(?i)</answer>")
_ANNOUNCEMENT = re.compile(r"(?i)(?:final answer|最终答案)[*_ ]*[:：][*_]*")
_TEXT_COMMAND = re.compile(r"\\(?:text\w*|math\w+)\{([^{}]*)\}")
_NUMBER = r"\s*(-?\d+(?:\.\d+)?)\s*"
_BOX = re.compile(
    rf"(?:<box>\s*)?\[?\[{_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER}\]\]?(?:\s*</box>)?"
    rf"|<\|?box(?:_start\|)?>\s*\({_NUMBER},{_NUMBER}\)\s*,\s*\({_NUMBER},{_NUMBER}\)\s*<(?:/box|\|box_end\|)>"
)


class Final(NamedTuple):
    """`way` says where the answer was found. The box is in the model's own scale."""

    answer: str
    way: str
    box: list[float] | None = None


def _last_boxed(text: str) -> str | None:
    _, found, rest = text.rpartition("\\boxed{")
    depth = 1
    for place, letter in enumerate(rest if found else ""):
        depth += {"{": 1, "}": -1}.get(letter, 0)
        if depth == 0:
            return _TEXT_COMMAND.sub(r"\1", rest[:place])
    return None


def _marked(text: str) -> Final | None:
    """A model that is stopped at the closing tag leaves it out."""
    if len(tagged := _TAG_STARTS.split(text)) > 1:
        inner = _TAG_ENDS.split(tagged[-1])[0]
        nested = _marked(inner)
        return Final(nested.answer if nested else inner, TAG)
    if (boxed := _last_boxed(text)) is not None:
        return Final(boxed, BOXED)
    if len(announced := _ANNOUNCEMENT.split(text)) > 1:
        return Final(announced[-1], ANNOUNCED)
    return None


def _last_box(text: str) -> list[float] | None:
    boxes = _BOX.findall(text)
    return [float(number) for number in boxes[-1] if number] if boxes else None


def final_answer(text: str) -> Final:
    if not _MAY_BE_MARKED.search(text):
        return Final(text, WHOLE)
    *reasoning, rest = _REASONING_ENDS.split(text)
    if _REASONING_STARTS.search(rest) and not _TAG_ENDS.search(rest):
        return Final("", UNFINISHED)
    if not rest.strip():  # all of it is marked as reasoning, and may still end in an answer
        rest = text if _marked(text) else ""
    final = _marked(rest) or Final(rest, AFTER_REASONING if reasoning else WHOLE)
    answer = _BOX.sub(" ", _REASONING_ENDS.split(final.answer)[0]).strip()
    return Final(answer, final.way, _last_box(final.answer) or _last_box(rest))


def _began_in_prompt(text: str) -> bool:
    return (
        "</" in text and bool(_REASONING_ENDS.search(text)) and not _REASONING_STARTS.search(text)
    )


def final_answers(texts: Sequence[str]) -> list[Final]:
    """Of one model. Its prompt may open the reasoning, so that only the end is in the texts.

    Where most texts show that, one without any mark was cut off in its reasoning.
    """
    finals = list(map(final_answer, texts))
    if sum(map(_began_in_prompt, texts)) <= len(texts) / 2:
        return finals
    return [Final("", UNFINISHED) if x.way == WHOLE and x.answer else x for x in finals]
