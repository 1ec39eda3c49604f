"""DynaLSVI's compiled parts. docs/dyna-lsvi.md explains how they fit together."""
