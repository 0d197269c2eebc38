"""Spaces and forms on a mesh, made of restrictions, bases, QFunctions and operators."""
