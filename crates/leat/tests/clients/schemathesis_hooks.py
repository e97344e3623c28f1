"""Keeps schemathesis from making the server fetch anything but the mock, and lets half its requests find something."""

import itertools
import json
import os
import re

import schemathesis

MOCK_FILE = os.environ["MOCK_URL"] + "/a.txt"
FETCHED = ("url", "remote_url", "image_url", "file_data")
# By the part of a path that comes before it.
REAL_IDS = json.loads(os.environ["REAL_IDS"])
REAL_FIELDS = {"user": "ann", "model": "flow", "conversation_id": REAL_IDS["conversations"]}
turns = itertools.cycle([True, False])


def confined(value):
    if isinstance(value, dict):
        return {key: address(key) if key in FETCHED else confined(item) for key, item in value.items()}
    if isinstance(value, list):
        return [confined(item) for item in value]
    return value


def address(key):
    return {"url": MOCK_FILE} if key == "image_url" else MOCK_FILE


@schemathesis.hook
def before_call(context, case, kwargs):
    if isinstance(case.body, (bytes, str)) and any(key in repr(case.body) for key in FETCHED):
        case.body = "{"
    elif isinstance(case.body, (dict, list)):
        case.body = confined(case.body)
    if next(turns):
        for before, name in re.findall(r"([^/]+)/\{(\w+)\}", case.path):
            if before in REAL_IDS:
                case.path_parameters[name] = REAL_IDS[before]
        for fields in (case.query, case.body):
            if isinstance(fields, dict):
                fields.update({key: real for key, real in REAL_FIELDS.items() if key in fields or key == "user"})
        # The real conversation may have been deleted by now, so a message begins its own.
        if case.path == "/v1/chat-messages" and isinstance(case.body, dict):
            case.body.update(query="hi", conversation_id=None)
