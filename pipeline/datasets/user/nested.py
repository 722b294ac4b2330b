"""Finding the rows in nested JSON, whatever lists and objects enclose them."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pipeline.datasets.table import SPLIT_WORDS
from pipeline.datasets.user.headers import EXPLICIT_TRUTH, PREDICTION_ALIASES
from pipeline.datasets.user.logs import log_entries
from pipeline.datasets.user.rows import CONTENT_FIELDS, cell_key

KEY, OUTER_KEY = "key", "outer_key"
"""The fields that receive a row's key in its parent object, and the key of its parent list."""
# Each chat format's field for the turns, and a turn's fields for the speaker and the text.
_CHATS = {
    "conversations": ("from", "value"),
    "conversatons": ("from", "value"),  # as LLaVA-Med's files spell it
    "messages": ("role", "content"),
}
_USER_ROLES, _MODEL_ROLES = ("human", "user"), ("gpt", "assistant")
_TRUTH_KEYS = set(map(cell_key, EXPLICIT_TRUTH))
_PREDICTION_KEYS = set(map(cell_key, ("prediction", *PREDICTION_ALIASES["prediction"]))) - {"text"}
JsonObject = dict[str, Any]


def _turn_text(content: Any) -> Any:
    """Return the text of a turn, which may be a list of text and image parts."""
    if not isinstance(content, list):
        return content
    return " ".join(
        str(part["text"]) for part in content if isinstance(part, dict) and part.get("text")
    )


def _chat_of(entry: JsonObject) -> str | None:
    for name in _CHATS:
        turns = entry.get(name)
        if isinstance(turns, list) and turns and all(isinstance(turn, dict) for turn in turns):
            return name
    return None


def _is_log(entry: JsonObject, chat: str) -> bool:
    """Return whether the chat's last reply is a model's, and so not the true answer."""
    keys = set(map(cell_key, entry))
    has_truth = keys & _TRUTH_KEYS or ("answer" in keys and keys & _PREDICTION_KEYS)
    return bool(has_truth) or (chat == "messages" and "response" in entry)


def _exchanges(entry: JsonObject, chat: str) -> Iterator[JsonObject]:
    """Yield a row for each question of a chat. A log has only one, for its last question."""
    turns, (speaker, text) = entry[chat], _CHATS[chat]
    asked = [index for index, turn in enumerate(turns) if turn.get(speaker) in _USER_ROLES]
    is_log = _is_log(entry, chat)
    for number, index in enumerate(asked[-1:] if is_log else asked, 1):
        row = {name: value for name, value in entry.items() if name != chat}
        row["question"] = str(_turn_text(turns[index].get(text)) or "").replace("<image>", "")
        replies = [
            turn for turn in turns[index + 1 : index + 2] if turn.get(speaker) in _MODEL_ROLES
        ]
        if replies:
            row["assistant" if is_log else "answer"] = _turn_text(replies[0].get(text))
        if number > 1 and "id" in row:
            row["id"] = f"{row['id']}#{number}"
        yield row


@dataclass
class RowFinder:
    """Finds the objects that are rows, and copies the fields of enclosing objects into them.

    An object is a row if it has one of `row_headers`. `paths` has the user's headers that are
    JMESPath expressions, compiled.
    """

    row_headers: Collection[str]
    paths: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, row_headers: Iterable[str], named: Iterable[str]) -> "RowFinder":
        finder = cls({cell_key(header) for header in row_headers})
        for header in named:
            if _is_path(header):
                import jmespath

                with suppress(jmespath.exceptions.JMESPathError):  # then it is a plain header
                    finder.paths[header] = jmespath.compile(header)
        return finder

    def _path_values(self, entry: JsonObject) -> JsonObject:
        values = {}
        for header, path in self.paths.items():
            with suppress(ValueError):  # JMESPath's error, where a function meets another type
                values[header] = path.search(entry)
        return {header: value for header, value in values.items() if value is not None}

    def _is_row(self, entry: Any) -> bool:
        if not isinstance(entry, dict):
            return False
        headers = (*entry, *self._path_values(entry))
        return any(cell_key(header) in self.row_headers for header in headers) or bool(
            _chat_of(entry)
        )

    def _rows_of(self, entry: Any, outer: JsonObject) -> Iterator[Any]:
        if not isinstance(entry, dict):
            yield entry
            return
        if outer or self.paths:
            entry = outer | entry | self._path_values(entry)
        chat = _chat_of(entry)
        if chat and not any(path.startswith(chat) for path in self.paths):
            yield from _exchanges(entry, chat)
        else:
            yield entry

    def _within_list(self, items: list[Any], outer: JsonObject) -> Iterator[Any]:
        has_rows = any(map(self._is_row, items))
        for item in items:
            if has_rows and not isinstance(item, list):
                yield from self._rows_of(item, outer)
            else:
                yield from self._within(item, outer)

    def _within_object(self, entry: JsonObject, outer: JsonObject) -> Iterator[Any]:
        inner = {key: value for key, value in entry.items() if _holds_objects(value)}
        outer = (
            outer
            | {key: x for key, x in entry.items() if key not in inner}
            | self._path_values(entry)
        )
        is_keyed = len(inner) == len(entry) > 1
        for key, value in inner.items():
            if self._is_row(value):
                yield from self._rows_of(value, outer | {KEY: key} if is_keyed else outer)
            else:
                split = {"split": key} if key.casefold() in SPLIT_WORDS else {}
                yield from self._within(value, outer | {OUTER_KEY: key} | split)

    def _within(self, value: Any, outer: JsonObject) -> Iterator[Any]:
        if isinstance(value, list):
            yield from self._within_list(value, outer)
        elif isinstance(value, dict):
            yield from self._within_object(value, outer)

    def rows(self, values: list[Any]) -> list[Any]:
        """Return the rows in a file's JSON values or, if there are none, its longest list."""
        values = log_entries(values)
        if len(values) == 1 and isinstance(values[0], dict) and not _chat_of(values[0]):
            tables = {name: x for name, x in values[0].items() if isinstance(x, list)}
            rows = list(self._within(values[0], {}))
            if rows and (not self._is_row(values[0]) or len(tables) == 1 < len(rows)):
                return rows
        return list(self._within(values, {})) or self._fallback_rows(
            values[0] if len(values) == 1 else values
        )

    def _fallback_rows(self, value: Any) -> list[Any]:
        items = list(value.values()) if isinstance(value, dict) else value
        if not isinstance(items, list):
            return [value]
        if "prediction" in self.row_headers and not any(isinstance(x, list | dict) for x in items):
            if isinstance(value, dict):
                return [{KEY: key, "prediction": text} for key, text in value.items()]
            return [{"prediction": text} for text in items]
        if isinstance(value, list):
            return value
        lists = [x for x in items if isinstance(x, list) and _holds_objects(x)]
        return max(lists, key=len, default=items if all(map(_holds_objects, items)) else [value])


def path_into(header: str, value: Any) -> str:
    """Return the JMESPath of the likeliest single value within a cell, for an error message."""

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
