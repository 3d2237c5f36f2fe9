"""A command line as flags by name, with every word keeping the spelling that it had."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

_FLAG = re.compile(r"(--?[A-Za-z][\w.-]*)(?:=(.*))?", re.DOTALL)
# What follows `--` or a shell's `-c` belongs to another program.
_END_OF_FLAGS = re.compile(r"--|-[elux]*c[elux]*")


@dataclass(frozen=True)
class Word:
    """A flag with its value, or a positional argument, whose `name` is None."""

    name: str | None
    value: str
    tokens: tuple[str, ...]
    start: int
    """The position of its first token. An added word has that of its neighbour."""

    def with_value(self, value: str) -> "Word":
        if value == self.value:
            return self
        apart = len(self.tokens) == 2 and _is_plain(value)
        tokens = (self.tokens[0], value) if apart else (f"{self.name}={value}",)
        return replace(self, value=value, tokens=tokens)


def read_words(argv: Sequence[str]) -> list[Word]:
    """Split a command line into flags with their values, and positional arguments."""
    words = []
    at = 0
    end = _end_of_flags(argv)
    while at < len(argv):
        token = argv[at]
        flag = _FLAG.fullmatch(token) if at < end else None
        if not flag:
            word = Word(None, token, (token,), at)
        elif flag[2] is not None:
            word = Word(flag[1], flag[2], (token,), at)
        elif at + 1 < end and _is_plain(argv[at + 1]):
            word = Word(token, argv[at + 1], (token, argv[at + 1]), at)
        else:
            word = Word(token, "true", (token,), at)
        words.append(word)
        at += len(word.tokens)
    return words


def with_flag(words: Sequence[Word], name: str, values: Sequence[str]) -> list[Word]:
    """Give a flag these values. They change where they stand, and further ones go last."""
    waiting = list(values)
    result = []
    for word in words:
        if word.name != name:
            result.append(word)
        elif waiting:
            result.append(word.with_value(waiting.pop(0)))
    end = _end_of_flags([word.tokens[0] for word in result])
    start = result[min(end, len(result) - 1)].start if result else 0
    result[end:end] = [Word(name, value, (f"{name}={value}",), start) for value in waiting]
    return _unambiguous(result)


def with_arguments(words: Sequence[Word], arguments: Sequence[str]) -> list[Word]:
    """Replace the positional arguments. They go before the flags, up to any `--` or `-c`."""
    end = _end_of_flags(arguments)
    last = words[-1].start if words else 0
    return [
        *(Word(None, text, (text,), 0) for text in arguments[:end]),
        *(word for word in words if word.name),
        *(Word(None, text, (text,), last) for text in arguments[end:]),
    ]


def _unambiguous(words: list[Word]) -> list[Word]:
    """Write `--flag=true` where a bare flag would take the next argument as its value."""
    for at, (word, following) in enumerate(pairwise(words)):
        if word.tokens == (word.name,) and _is_plain(following.tokens[0]):
            words[at] = replace(word, tokens=(f"{word.name}=true",))
    return words


def _end_of_flags(argv: Sequence[str]) -> int:
    return next((at for at, token in enumerate(argv) if _END_OF_FLAGS.fullmatch(token)), len(argv))


def _is_plain(token: str) -> bool:
    return not _FLAG.fullmatch(token) and not _END_OF_FLAGS.fullmatch(token)
