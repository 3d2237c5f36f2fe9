"""Read the config files that users write, and say what is wrong with them."""
