"""What the operator asks for, and the plan that answers it."""
