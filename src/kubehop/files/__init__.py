"""Read and write files on the operator's machine.

These are saved plans, snapshots, patches, declarations and backups. Files on nodes belong in
`host`.
"""
