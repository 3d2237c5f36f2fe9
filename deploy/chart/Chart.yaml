apiVersion: v2
name: kubehop
description: An operator that upgrades and reconfigures the kubeadm cluster that it runs in
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.23.0-0"
