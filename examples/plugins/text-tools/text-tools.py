#!/usr/bin/env python3
"""A native workspace tool. Its current directory is a copy of the allocation, so it uses ordinary files."""
import json
import pathlib
import sys

TEXT = {"type": "string"}
COMMANDS = [
    {
        "name": "text.search",
        "description": "List the lines that contain a text.",
        "input_schema": {"type": "object", "required": ["text"], "properties": {"text": TEXT}},
    },
    {
        "name": "text.replace",
        "description": "Replace a text in every file.",
        "input_schema": {"type": "object", "required": ["text", "by"], "properties": {"text": TEXT, "by": TEXT}},
    },
]


def files_with(text):
    for path in sorted(pathlib.Path().rglob("*")):
        content = path.read_bytes() if path.is_file() else b""
        if text.encode() in content and b"\0" not in content:
            yield path, content


def invoke(command, request):
    text = request["text"]
    if not text:
        raise ValueError("text is empty")
    if command == "text.search":
        return [
            {"path": str(path), "line": number, "text": line}
            for path, content in files_with(text)
            for number, line in enumerate(content.decode(errors="replace").splitlines(), 1)
            if text in line
        ]
    by = request["by"].encode()
    changed = []
    for path, content in files_with(text):
        path.write_bytes(content.replace(text.encode(), by))
        changed.append(str(path))
    return {"changed": changed}


if sys.argv[1] == "describe":
    print(json.dumps({"api_version": 1, "commands": COMMANDS}))
else:
    try:
        print(json.dumps({"output": invoke(sys.argv[2], json.loads(input()))}))
    except (KeyError, ValueError) as error:
        print(json.dumps({"error": f"bad input: {error}"}))
