"""kubehop's node scripts, at the level of their arguments, input and output.

To teach the nodes a new script, add a function with `@handles` to one of these modules.
The scripts themselves run in tests/host and tests/cluster.
"""

from tests.memory.scripts import binaries, hosts, keys, kubectl, reading, writing  # noqa: F401
