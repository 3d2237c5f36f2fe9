"""`nodes join`: make a prepared machine the peer of a node, its model.

`kubeadm join` would start an API server without the model's hand edits, such as its encryption.
So the model's own files are copied, and kubeadm only makes the certificates. That needs no token.
"""
