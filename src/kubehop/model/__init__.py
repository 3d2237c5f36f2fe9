"""Frozen values that every layer shares. They hold no logic beyond their own fields."""
