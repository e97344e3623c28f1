import json
import math
from urllib.parse import quote


def dumps(value):
    return json.dumps(value, ensure_ascii=False)


def parsed(source):
    try:
        return json.loads(source, parse_constant=int)
    except (TypeError, ValueError):
        return None


def at(value, *path):
    for key in path:
        if isinstance(key, int):
            value = value[key] if isinstance(value, list) and key < len(value) else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def only(value, *keys):
    return None if value is None else {key: value.get(key) for key in keys}


def text(value):
    if value is None or value == []:
        return ""
    return value if isinstance(value, str) else dumps(value)


def shown(value):
    if isinstance(value, list):
        return "\n".join("- " + (item if isinstance(item, str) else dumps(item)) for item in value)
    return json.dumps(value, ensure_ascii=False, indent=2) if isinstance(value, dict) else text(value)


def line(value):
    if any(mark in text(value) for mark in "\r\n\v\f\x1c\x1d\x1e\x85\u2028\u2029"):
        raise ValueError("a header cannot hold a line break")
    return text(value)


def encoded(value):
    return quote(text(value), safe="")


def segment(value):
    if value in (".", ".."):
        raise ValueError(f"{value!r} cannot be part of a URL's path")
    return encoded(value)


def number(value):
    for kind in (int, float):
        try:
            found = kind(text(value))
        except ValueError:
            continue
        if "_" not in text(value) and math.isfinite(found):
            return found
    return None


def same(left, right):
    if isinstance(left, str):
        return left == text(right)
    if isinstance(left, bool):
        return text(right).lower() in (("true", "1") if left else ("false", "0"))
    return left == (number(right) if isinstance(left, (int, float)) else right)


def holds(left, op, right):
    if op in ("not contains", "not in"):
        return not holds(left, op[4:], right)
    if left is None or (not left and op in ("contains", "starts with", "ends with")):
        return False
    if op == "in":
        found = any(same(left, item) for item in right) if isinstance(right, list) else text(left) in text(right)
        return found and left != ""
    if op in ("==", "!=") or (op in ("is", "is not") and isinstance(left, (str, bool))):
        return same(left, right) == (op in ("==", "is"))
    if op in ("=", "≠") and isinstance(left, bool):
        return same(left, right) == (op == "=")
    if op == "contains" and isinstance(left, (str, list)):
        return text(right) in left if isinstance(left, str) else any(same(item, right) for item in left)
    if op in ("starts with", "ends with") and isinstance(left, str):
        return left.startswith(text(right)) if op == "starts with" else left.endswith(text(right))
    orders = {"=": [0], "≠": [-1, 1], ">": [1], "<": [-1], ">=": [0, 1], "<=": [-1, 0]}
    if op in orders and type(left) in (int, float) and number(right) is not None:
        return (left > number(right)) - (left < number(right)) in orders[op]
    raise ValueError(f"`{op}` cannot compare {left!r} with {right!r}")


def fits(value, kind):
    if kind.startswith("array") and isinstance(value, list):
        return all(fits(item, kind[6:-1]) for item in value)
    kinds = {str: "string", int: "number", float: "number", bool: "boolean", dict: "object"}
    return value is None or kinds.get(type(value)) == kind


def accepted(value, kind):
    found = value
    if isinstance(value, str) and kind == "boolean":
        words = {
            "true": True,
            "yes": True,
            "on": True,
            "1": True,
            "false": False,
            "no": False,
            "off": False,
            "0": False,
        }
        found = words.get(value.strip().lower())
    elif isinstance(value, str) and kind != "string":
        found = number(value) if kind == "number" else parsed(value)
    if not fits(found, kind) or (found is None and value is not None):
        raise ValueError(f"{value!r} is not of type {kind}")
    return found


def additions(value, kind):
    items = value if isinstance(value, list) else [] if value is None else [value]
    return [accepted(item, kind) for item in items]


def otherwise(value, blank):
    return blank if value is None else value


def printed(marked, show):
    pieces = marked.split("\u241e")
    return "".join(show(json.loads(piece)) if index % 2 else piece for index, piece in enumerate(pieces))


def fail(message):
    raise ValueError(message)
