"""The options that commands share: how they are declared, read from kubehop.yaml and checked."""
