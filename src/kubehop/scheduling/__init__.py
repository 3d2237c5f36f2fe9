"""Which workers may drain at the same time, given disruption budgets and free capacity. Pure."""
