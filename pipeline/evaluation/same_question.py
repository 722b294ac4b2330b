"""Whether a prediction's prompt and image are those of a test question."""

import re
from functools import lru_cache

from pipeline.datasets.user.cells import SEVERAL

_EXTENSION = re.compile(r"\.(png|jpe?g|tiff?|dcm|dicom|ima)$")


@lru_cache(2**16)
def plain_words(question: str) -> str:
    """Without case and punctuation. Chinese has no spaces, so each character counts as a word."""
    return " ".join(re.findall(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+", question.casefold()))


@lru_cache(2**16)
def path_steps(image: str) -> tuple[str, ...]:
    """A path from its end, without its extension. The first of several stands for them."""
    path = _EXTENSION.sub("", image.partition(SEVERAL)[0].casefold())
    return tuple(reversed(path.replace("\\", "/").split("/")))


def same_image(first: str, second: str) -> bool:
    """One path may be longer than the other."""
    return all(x == y for x, y in zip(path_steps(first), path_steps(second), strict=False))


def asks(prompt: str, question: str) -> bool:
    """A prompt may put instructions around the question."""
    return prompt == question or f" {plain_words(question)} " in f" {plain_words(prompt)} "
