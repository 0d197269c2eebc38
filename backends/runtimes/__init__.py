"""One small runtime for each API: allocate, copy, compile, load, launch, wait."""
