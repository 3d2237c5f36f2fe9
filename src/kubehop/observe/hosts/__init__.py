"""Slow reads of the machines that only some plans need: disks, images, packages and names."""
