"""What is checked or called around a step: time, gates, health, hooks and the load balancer."""
