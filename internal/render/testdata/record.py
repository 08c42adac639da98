"""Print Salt's answer to each line of standard input, or null where it fails.

Run with Salt's Python: python record.py < snippets.txt > answers.json
"""

import importlib
import json
import sys

import salt.exceptions
import salt.utils.templates

for module in ("network", "dictupdate", "yamlencoding", "path", "data", "stringutils"):
    importlib.import_module("salt.utils." + module)


def answer(snippet: str) -> str | None:
    try:
        return salt.utils.templates.render_jinja_tmpl(snippet, {"opts": {}, "saltenv": None})
    except salt.exceptions.SaltRenderError:
        return None


json.dump({line: answer(line) for line in sys.stdin.read().splitlines()}, sys.stdout, indent=1)
