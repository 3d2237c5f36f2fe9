"""Read a cluster into a `Snapshot`. Nothing here changes how the cluster runs.

Code that combines answers from the API and from nodes belongs here. Judging them belongs in
`checks` and `plan`.
"""
