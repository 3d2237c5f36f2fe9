"""Nodes as machines: transports, files and binaries."""

import warnings

# They are about ciphers that asyncssh offers, and nothing that its user can act on.
warnings.filterwarnings("ignore", module="asyncssh")
