"""The shapes of what runs: a command line, an image, and the container that has both."""

from collections.abc import Mapping, Sequence
from typing import Any

from kubehop.config.schema import FLAG_VALUE
from kubehop.diff.shapes.argv import Word, read_words, with_arguments, with_flag
from kubehop.diff.shapes.flags import parse_flags
from kubehop.diff.shapes.shape import Leaf, Record, Shape, expect
from kubehop.model.value import Document


def _normal_flag(value: Any) -> Any:
    if isinstance(value, list):
        return [FLAG_VALUE.normal(each) for each in value]
    return FLAG_VALUE.normal(value)


FLAG = Leaf(spell=_normal_flag)
_OWN_PARTS = {"flags": Record(rest=FLAG), "arguments": Leaf([])}


def flag_values(value: str | Sequence[str] | None) -> list[str]:
    """Return a flag's values as a list. It comes as text, a list if repeated, or None."""
    return [value] if isinstance(value, str) else list(value or ())


def by_flag(values: Mapping[str, list[str]]) -> Document:
    """Give each flag its only value, or the list of its values if it repeats."""
    return {name: each[0] if len(each) == 1 else each for name, each in values.items()}


class CommandLine(Record):
    """Shows `command` and `args` as the executable (`command`), `flags` and `arguments`."""

    def split(self, value: Any) -> Document:
        parts = super().split(value)
        executable, argv = _command_line(parts)
        return parts | {
            "command": executable,
            "args": None,
            "flags": by_flag(parse_flags(argv)),
            "arguments": [word.value for word in read_words(argv) if not word.name],
        }

    def child(self, key: str) -> Shape:
        return _OWN_PARTS.get(key) or super().child(key)

    def put(self, value: Any, key: str, part: Any) -> Any:
        executable, argv = _command_line(value)
        words = read_words(argv)
        if key == "command":
            executable = part
        elif key == "arguments":
            words = with_arguments(words, part or [])
        elif key == "flags":
            wanted = part or {}
            for name in {**parse_flags(argv), **wanted}:
                words = with_flag(words, name, flag_values(wanted.get(name)))
        else:
            return super().put(value, key, part)
        return self._respelled(value, executable, words)

    def _respelled(self, value: Document, executable: str | None, words: list[Word]) -> Any:
        """Write the words back, each to `command` or `args`, wherever it came from."""
        command = [executable] if executable else []
        args: list[str] = []
        in_command = len(value.get("command") or ()) - 1
        for word in words:
            stays = executable and (word.start < in_command or not value.get("args"))
            (command if stays else args).extend(word.tokens)
        return super().put(super().put(value, "command", command or None), "args", args or None)


class Container(CommandLine):
    """A command line whose pull policy, if left out, follows from its image's tag."""

    def split(self, value: Any) -> Document:
        return super().split(value) | {"imagePullPolicy": _pull_policy(value)}

    def put(self, value: Any, key: str, part: Any) -> Any:
        result = super().put(value, key, part)
        if key == "image" and _pull_policy(result) != _pull_policy(value):
            result["imagePullPolicy"] = _pull_policy(value)
        return result


class Image(Shape):
    """`repository` and `tag`, so that a private mirror is carried while the tag moves."""

    def split(self, value: Any) -> Document:
        name, at, digest = expect(value, str, "an image name").partition("@")
        repository, colon, tag = name.rpartition(":")
        if not colon or "/" in tag:
            repository, tag = name, ""
        return {"repository": repository, "tag": tag + at + digest or None}

    def child(self, key: str) -> Shape:
        return Leaf()

    def put(self, value: Any, key: str, part: Any) -> str:
        parts = self.split(value or "") | {key: part}
        tag = parts["tag"] or ""
        return f"{parts['repository']}{'' if tag[:1] in ('', '@') else ':'}{tag}"


def _command_line(container: Document) -> tuple[str | None, list[str]]:
    lists = []
    for name in ("command", "args"):
        tokens = [] if container.get(name) is None else container[name]
        lists.append(expect(tokens, list, f"a list in {name}"))
        for token in tokens:
            expect(token, str, f"text in {name} (put it in quotes)")
    command, args = lists
    return (command[0] if command else None), command[1:] + args


def _pull_policy(container: Document) -> Any:
    floating = Image().split(str(container.get("image")))["tag"] in (None, "latest")
    return container.get("imagePullPolicy") or ("Always" if floating else "IfNotPresent")
