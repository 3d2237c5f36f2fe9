"""The options that say how a run goes about its steps, checked."""

import re
from collections.abc import Sequence
from datetime import datetime, time, timedelta
from typing import TYPE_CHECKING

from kubehop.cli.options.shared import Options
from kubehop.config.units import seconds
from kubehop.errors import InputError
from kubehop.model.planning.limits import WIDTH, Condition, Limits
from kubehop.model.window import Window

if TYPE_CHECKING:
    from kubehop.files.declaration import DeclaredPool

_WEEK = 7 * 24 * 3600


def limits_of(options: Options, pools: Sequence["DeclaredPool"], script: str = "") -> Limits:
    """Check the options that set a run's pace, gates and hooks, and turn them into `Limits`."""
    defaults = Limits()
    overall, by_pool = _widths(options, pools)
    if not re.fullmatch("[1-9][0-9]{0,5}", failures := options.max_failures or "1"):
        raise InputError(f"--max-failures {failures!r} is not a count. Write it as 1 or more.")
    drain = duration("--drain-estimate", options.drain_estimate)
    if drain and drain > _WEEK:
        raise InputError("--drain-estimate is over a week. Give what one node's drain takes.")
    return Limits(
        overall,
        duration("--drain-timeout", options.drain_timeout) or defaults.drain_timeout,
        _moment(options.until) if options.until else None,
        options.backup_dir or defaults.backup_dir,
        hooks={pool.name: pool.replace for pool in pools if pool.replace},
        pool_limits=by_pool,
        zone_label=options.zone_label or "",
        canary=not options.no_canary,
        only_canaries=options.only_canaries,
        max_failures=int(failures),
        soft_taint=not options.no_taint,
        detach_timeout=_detach_timeout(options.detach_timeout, defaults.detach_timeout),
        windows=tuple(map(Window.parse, options.window)),
        gates=(*map(_condition, options.gate_condition), *options.gate),
        gate_timeout=duration("--gate-timeout", options.gate_timeout) or defaults.gate_timeout,
        before_node=options.before_node or "",
        while_drained=options.while_drained or "",
        after_node=options.after_node or "",
        lb_hook=options.lb_hook or "",
        hook_timeout=duration("--hook-timeout", options.hook_timeout) or defaults.hook_timeout,
        drain_estimate=drain,
        pool_label=options.pool_label or "",
        record=options.record,
        backup=not options.no_backup,
        script=script,
        runtime_archives=options.runtime_archives or defaults.runtime_archives,
    )


def duration(option: str, text: str | None) -> float | None:
    """Parse an option's duration into seconds. A bare number counts as seconds."""
    if text is None:
        return None
    if length := seconds(f"{text}s" if text.isdecimal() else text):
        return length
    raise InputError(f"{option} {text!r} is not a duration. Write it as 90s or 10m.")


def _detach_timeout(text: str | None, default: float) -> float:
    if text == "0":
        return 0
    return duration("--detach-timeout", text) or default


def _widths(options: Options, pools: Sequence["DeclaredPool"]) -> tuple[str, dict[str, str]]:
    """Parse --max-unavailable into the limit for all workers, and the limit of each pool."""
    text, overall, names = options.max_unavailable, "", [pool.name for pool in pools]
    by_pool = {pool.name: pool.max_unavailable for pool in pools if pool.max_unavailable}
    for part in text.split(",") if text else ():
        name, named, limit = part.strip().rpartition("=")
        if not re.fullmatch(WIDTH, limit):
            raise InputError(f"--max-unavailable {part!r} is not a count. Write it as 3 or 10%.")
        if not named:
            overall = limit
        elif name in names or (name and options.pool_label):
            by_pool[name] = limit
        else:
            raise InputError(
                f"--max-unavailable: there is no pool {name!r}. "
                "Declare it in the file that --cluster names, or pass --pool-label."
            )
    if by_pool and not overall:  # Each pool goes by its own limit, which is 1 unless given.
        return "100%", dict.fromkeys(["", *names], "1") | by_pool
    return overall or "1", by_pool


def _condition(text: str) -> Condition:
    form = r"(/apis?(?:/\w[\w.:-]*)+)=([\w./-]+)(?:=(True|False|Unknown))?"
    if not (match := re.fullmatch(form, text, re.ASCII)):
        raise InputError(
            f"--gate-condition {text!r} is not understood. Write the object's path in the API and "
            "a condition, as in /apis/apps/v1/namespaces/storage/deployments/nfs=Available."
        )
    return Condition(match[1], match[2], match[3] or "True")


def _moment(text: str) -> datetime:
    now = datetime.now().astimezone()
    try:
        if re.fullmatch(r"\d\d?:\d\d", text):
            moment = datetime.combine(now.date(), time.fromisoformat(text.zfill(5))).astimezone()
            return moment if moment > now else moment + timedelta(days=1)
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise InputError(
            f"--until {text!r} is not a time. Write it as 04:00 or 2026-01-31T04:00+01:00."
        ) from None
