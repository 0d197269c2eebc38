"""Where compiled modules come from."""
