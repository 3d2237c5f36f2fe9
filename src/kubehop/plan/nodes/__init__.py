"""The steps for one node's static pods, kubelet and packages, which all planners share."""
