"""Reading the YAML files that users type."""

import json
import os
import re
from pathlib import Path
from typing import Any

import yaml

from hybrid_jax.errors import InputError, one_line

MOST_YAML_BYTES = 250_000  # of a file, and of its content once aliases are written out
MOST_YAML_DEPTH = 20
# A space that YAML does not take for one, in a line's indent or after its key.
ODD_SPACE = re.compile(r" *+(?:-|[\w-]++:)?[\xa0\u2000-\u200a\u202f\u3000]")


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text, since YAML 1.1 reads `off` as false and `3e-4` as a string."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        _check_depth(self.depth)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise ValueError(f"line {line}: a key must be a name, not a list or a mapping")
            if key.value in seen:
                raise ValueError(f"line {line}: '{one_line(key.value, 80)}' is set twice")
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def _check_depth(depth: int) -> None:
    if depth > MOST_YAML_DEPTH:
        raise ValueError(f"its values are nested deeper than the limit of {MOST_YAML_DEPTH}")


def _check_aliases(content: Any) -> None:
    """Aliases of aliases can make a few lines stand for billions of values."""
    size, waiting = 0, [(content, 1)]
    while waiting:
        value, depth = waiting.pop()
        _check_depth(depth)
        size += len(value)
        if size > MOST_YAML_BYTES:
            raise ValueError(f"its aliases expand past the limit of {MOST_YAML_BYTES:,} bytes")
        if not isinstance(value, str):
            parts = [*value, *value.values()] if isinstance(value, dict) else value
            waiting += [(part, depth + 1) for part in parts]


def _parse_yaml(data: bytes) -> dict[str, Any]:
    if len(data) > MOST_YAML_BYTES:
        raise ValueError(f"it is larger than the limit of {MOST_YAML_BYTES:,} bytes")
    try:
        content = yaml.load(data, _TextLoader)
    except yaml.MarkedYAMLError:
        if cause := _odd_space(data):
            raise ValueError(cause) from None
        raise
    if not isinstance(content, dict):
        raise ValueError(_odd_space(data) or "expected lines of the form 'key: value'")
    _check_aliases(content)
    return content


def _odd_space(data: bytes) -> str | None:
    """The likely cause of a syntax error in text that was pasted from a web page."""
    lines = data.decode(json.detect_encoding(data), errors="replace").split("\n")
    for number, line in enumerate(lines, 1):
        if ODD_SPACE.match(line):
            return f"line {number} has a non-breaking or other special space; type a plain one"
    return None


def read_yaml(path: str | Path) -> dict[str, Any]:
    """Reads a YAML file of `key: value` lines, in UTF-8 or in UTF-16 with a byte order mark.

    Returns:
        Its keys and values. Every scalar is left as text.

    Raises:
        InputError: if the file cannot be read, is malformed, or is past a limit above.
    """
    try:
        with open(os.path.expanduser(path), "rb") as file:
            return _parse_yaml(file.read(MOST_YAML_BYTES + 1))
    except OSError as error:
        cause = str(error.strerror)
    except yaml.reader.ReaderError as error:
        cause = f"it is not plain text at position {error.position}; save it as UTF-8"
    except yaml.MarkedYAMLError as error:
        marked = (error.context_mark, error.context), (error.problem_mark, error.problem)
        cause = "; ".join(
            f"line {mark.line + 1}: {words}" if mark else words for mark, words in marked if words
        )
    except (ValueError, OverflowError) as error:  # PyYAML's too, for an escape past Unicode's end
        cause = str(error)
    raise InputError(one_line(f"{path}: {cause}"))
