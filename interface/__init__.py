"""What an operator is. Nothing here knows a device, and all input is checked here."""
