"""Label selectors, evaluated as Kubernetes evaluates them."""

import re
from collections.abc import Mapping, Sequence

from kubehop.errors import InputError, RefusedError
from kubehop.model.value import Document

_TERM = re.compile(
    r"""\s*(?: !\s*(?P<absent>[\w./-]+)
      | (?P<key>[\w./-]+)
        (?: \s*(?P<sign>==|=|!=)\s*(?P<value>[\w.-]*)
          | \s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]*)\) )?
    )\s*(?:,(?!\s*$)|$)""",
    re.VERBOSE,
)


def parse(text: str) -> Document:
    """Parse a selector as kubectl takes it, such as `pool=gpu,zone in (a,b),!spot`."""
    expressions, at = [], 0
    while at < len(text.rstrip()):
        if not (term := _TERM.match(text, at)):
            raise InputError(f"{text!r} is not a label selector. Write it as pool=gpu,zone!=a.")
        at = term.end()
        operator = "DoesNotExist" if term["absent"] else "Exists"
        values = []
        if how := term["sign"] or term["word"]:
            operator = "NotIn" if how in ("!=", "notin") else "In"
            values = [each.strip() for each in (term["value"] or term["values"] or "").split(",")]
        key = term["absent"] or term["key"]
        expressions.append({"key": key, "operator": operator, "values": values})
    return {"matchExpressions": expressions}


def matches(selector: Document | None, labels: Mapping[str, str]) -> bool:
    """Test labels against a selector.

    An absent selector matches nothing, and an empty one everything.
    """
    if selector is None:
        return False
    wanted = selector.get("matchLabels") or {}
    return all(labels.get(key) == value for key, value in wanted.items()) and all(
        satisfies(labels.get(each["key"]), each["operator"], each.get("values") or ())
        for each in selector.get("matchExpressions") or ()
    )


def satisfies(value: str | None, operator: str, values: Sequence[str]) -> bool:
    """Test one requirement on one label. Only node affinity compares numbers."""
    match operator:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt":
            try:
                more = int(value or "") - int(values[0])
            except (ValueError, IndexError):
                return False
            return more > 0 if operator == "Gt" else more < 0
        case other:
            raise RefusedError(f"A label selector has the unknown operator {other!r}. Correct it.")
