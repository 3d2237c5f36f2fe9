"""Pods, and the objects that own, place or protect them."""
