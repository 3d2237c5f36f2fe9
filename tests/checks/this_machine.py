"""This machine as a node, for scripts that only read."""

import asyncio
import os

from kubehop.host.transport import Result


class ThisMachine:
    name = "cp1"

    def __init__(self, programs=""):
        self._path = f"{programs}:{os.environ['PATH']}".removeprefix(":")

    async def run(self, script, *args, check):
        process = await asyncio.create_subprocess_exec(
            *("sh", "-c", script, "kubehop", *args),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env={"PATH": self._path},
        )
        out, err = await process.communicate()
        return Result(process.returncode, out, err.decode())
