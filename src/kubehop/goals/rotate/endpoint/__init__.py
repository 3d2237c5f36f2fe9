"""`kubehop config set controlPlaneEndpoint=HOST:PORT`."""
