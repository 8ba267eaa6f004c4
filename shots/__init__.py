"""Seeded shots, training and measurement."""
