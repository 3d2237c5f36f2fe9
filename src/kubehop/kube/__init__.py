"""The Kubernetes API: its client, and a reader for each kind of object that kubehop needs.

A reader decodes only the fields that are used, into the values of `model`. It judges nothing: that
belongs in `checks`.
"""
