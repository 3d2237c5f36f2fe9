"""The code that carries out each kind of step in a plan."""
