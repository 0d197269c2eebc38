"""Meshes: arrays on the host, which belong to no backend."""
