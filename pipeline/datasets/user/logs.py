"""The layouts in which model servers and evaluation tools record replies."""

from typing import Any

# From a response down to its text, in OpenAI's, Anthropic's, Gemini's, Ollama's and Inspect's JSON.
_STEPS = ("body", "choices", "candidates", "message", "output", "content", "parts", "text")
_ALTERNATIVES = ("choices", "candidates")
_RESPONSE_FIELDS = {"body", "choices", "candidates", "message", "status_code", "promptFeedback"}
_PART_TYPES = ("text", "thinking", "message", "reasoning")


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "".join(map(_text, value))
    if not isinstance(value, dict):
        return value if isinstance(value, str) else ""
    if value.get("thought") or value.get("type") == "reasoning":
        return ""
    step = next((name for name in _STEPS if value.get(name)), "")
    inner = value.get(step)
    return _text(inner[0] if step in _ALTERNATIVES and isinstance(inner, list) else inner)


def response_text(value: Any) -> Any:
    """Return the reply in a server's response, "" if it failed, and any other value as it is."""
    if isinstance(value, dict):
        is_response = (
            _RESPONSE_FIELDS & value.keys()
            or value.get("role") == "assistant"
            or value.get("object") == "response"
            or value.get("type") in ("errored", "canceled", "expired")
        )
    else:
        first = value[0] if isinstance(value, list) and value else None
        is_response = isinstance(first, dict) and first.get("type") in _PART_TYPES
    return _text(value) if is_response else value


def _batch_row(entry: Any) -> Any:
    """Give a line of batch output the id or the prompt that it was sent with."""
    if not isinstance(entry, dict):
        return entry
    if "custom_id" in entry and any(isinstance(entry.get(x), dict) for x in ("response", "error")):
        return {"response": None} | entry | {"id": entry["custom_id"]}
    if "custom_id" in entry and isinstance(entry.get("result"), dict):
        return entry | {"response": entry["result"]}
    if isinstance(request := entry.get("request"), dict) and "contents" in request:
        return {"prompt": _text(request["contents"])} | entry
    return entry


def log_entries(values: list[Any]) -> list[Any]:
    """Return a file's JSON values, or only the samples if it is a log of Inspect."""
    log = values[0] if len(values) == 1 and isinstance(values[0], dict) else {}
    if "eval" in log and isinstance(log.get("samples"), list):
        return [log["samples"]]
    return [list(map(_batch_row, x)) if isinstance(x, list) else _batch_row(x) for x in values]
