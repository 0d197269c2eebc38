"""From source to a module. None of these needs a device."""
