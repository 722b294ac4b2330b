"""The rows in nested JSON, whatever lists and objects enclose them."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pipeline.datasets.table import SPLIT_WORDS
from pipeline.datasets.user.cells import CONTENT_FIELDS, cell_key

KEY, OUTER_KEY = "key", "outer_key"
"""The fields that hold the key of a row's own object, and that of the list which it is in."""
# The field of an entry's turns, and those of a turn's speaker and of its words.
_CHATS = {
    "conversations": ("from", "value"),
    "conversatons": ("from", "value"),  # as LLaVA-Med's own files spell it
    "messages": ("role", "content"),
}
_ASKING, _ANSWERING = ("human", "user"), ("gpt", "assistant")
Entry = dict[str, Any]


def _words(content: Any) -> Any:
    """A turn may be a list of parts, each with text or an image."""
    if not isinstance(content, list):
        return content
    return " ".join(
        str(part["text"]) for part in content if isinstance(part, dict) and part.get("text")
    )


def _chat_of(entry: Entry) -> str | None:
    for name in _CHATS:
        turns = entry.get(name)
        if isinstance(turns, list) and turns and all(isinstance(turn, dict) for turn in turns):
            return name
    return None


def _exchanges(entry: Entry, chat: str) -> Iterator[Entry]:
    """A row for each question. Beside a `response`, the last reply may be a copy of it."""
    turns, (speaker, words) = entry[chat], _CHATS[chat]
    asked = [place for place, turn in enumerate(turns) if turn.get(speaker) in _ASKING]
    is_log = chat == "messages" and "response" in entry
    for number, place in enumerate(asked[-1:] if is_log else asked, 1):
        row = {name: value for name, value in entry.items() if name != chat}
        row["question"] = str(_words(turns[place].get(words)) or "").replace("<image>", "")
        replies = [turn for turn in turns[place + 1 : place + 2] if turn.get(speaker) in _ANSWERING]
        if replies:
            row["assistant" if is_log else "answer"] = _words(replies[0].get(words))
        if number > 1 and "id" in row:
            row["id"] = f"{row['id']}#{number}"
        yield row


@dataclass
class RowFinder:
    """A row is an object with one of the `marks`, which are headers. It inherits outer fields.

    `paths` are the headers that reach into an object, in JMESPath's words.
    """

    marks: Collection[str]
    paths: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, marks: Iterable[str], named: Iterable[str]) -> "RowFinder":
        finder = cls({cell_key(header) for header in marks})
        for header in named:
            if _is_path(header):
                import jmespath

                with suppress(jmespath.exceptions.JMESPathError):  # then it is a plain header
                    finder.paths[header] = jmespath.compile(header)
        return finder

    def _reached(self, entry: Entry) -> Entry:
        found = {}
        for header, path in self.paths.items():
            with suppress(ValueError):  # JMESPath's error, where a function meets another type
                found[header] = path.search(entry)
        return {header: value for header, value in found.items() if value is not None}

    def _is_row(self, entry: Any) -> bool:
        if not isinstance(entry, dict):
            return False
        headers = (*entry, *self._reached(entry))
        return any(cell_key(header) in self.marks for header in headers) or bool(_chat_of(entry))

    def _rows_of(self, entry: Any, outer: Entry) -> Iterator[Any]:
        if not isinstance(entry, dict):
            yield entry
            return
        if outer or self.paths:
            entry = outer | entry | self._reached(entry)
        chat = _chat_of(entry)
        if chat and not any(path.startswith(chat) for path in self.paths):
            yield from _exchanges(entry, chat)
        else:
            yield entry

    def _within_list(self, items: list[Any], outer: Entry) -> Iterator[Any]:
        has_rows = any(map(self._is_row, items))
        for item in items:
            if has_rows and not isinstance(item, list):
                yield from self._rows_of(item, outer)
            else:
                yield from self._within(item, outer)

    def _within_object(self, entry: Entry, outer: Entry) -> Iterator[Any]:
        inner = {key: value for key, value in entry.items() if _holds_objects(value)}
        outer = (
            outer | {key: x for key, x in entry.items() if key not in inner} | self._reached(entry)
        )
        is_keyed = len(inner) == len(entry) > 1
        for key, value in inner.items():
            if self._is_row(value):
                yield from self._rows_of(value, outer | {KEY: key} if is_keyed else outer)
            else:
                split = {"split": key} if key.casefold() in SPLIT_WORDS else {}
                yield from self._within(value, outer | {OUTER_KEY: key} | split)

    def _within(self, value: Any, outer: Entry) -> Iterator[Any]:
        if isinstance(value, list):
            yield from self._within_list(value, outer)
        elif isinstance(value, dict):
            yield from self._within_object(value, outer)

    def rows(self, values: list[Any]) -> list[Any]:
        """`values` are a file's. If no row is found, its longest list shows what it has instead."""
        if len(values) == 1 and isinstance(values[0], dict) and not _chat_of(values[0]):
            tables = {name: x for name, x in values[0].items() if isinstance(x, list)}
            found = list(self._within(values[0], {}))
            if found and (not self._is_row(values[0]) or len(tables) == 1 < len(found)):
                return found
        return list(self._within(values, {})) or self._bare(
            values[0] if len(values) == 1 else values
        )

    def _bare(self, value: Any) -> list[Any]:
        items = list(value.values()) if isinstance(value, dict) else value
        if not isinstance(items, list):
            return [value]
        if "prediction" in self.marks and not any(isinstance(x, list | dict) for x in items):
            if isinstance(value, dict):
                return [{KEY: key, "prediction": text} for key, text in value.items()]
            return [{"prediction": text} for text in items]
        if isinstance(value, list):
            return value
        lists = [x for x in items if isinstance(x, list) and _holds_objects(x)]
        return max(lists, key=len, default=items if all(map(_holds_objects, items)) else [value])


def path_into(header: str, value: Any) -> str:
    """The JMESPath of the likeliest single value within a cell, as an example."""

    def quoted(name: str) -> str:
        return name if name.isidentifier() and name.isascii() else json.dumps(name)

    path = header if _is_path(header) else quoted(header)
    while value and isinstance(value, list | dict):
        if isinstance(value, list):
            path, value = f"{path}[0]", value[0]
        else:
            name = next(name for name in (*CONTENT_FIELDS, *value) if name in value)
            path, value = f"{path}.{quoted(str(name))}", value[name]
    return path


def _is_path(header: str) -> bool:
    return "." in header or "[" in header


def _holds_objects(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_holds_objects, value)))
