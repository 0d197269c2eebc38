"""From a Plan to a kernel, for any target. docs/architecture.md has the map."""
