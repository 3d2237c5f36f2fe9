"""The commands that boot a throwaway cluster. They need the `lab` extra."""
