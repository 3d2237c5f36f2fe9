"""What each program that a plan restarts will be started with."""
