"""What DynaLSVI does between steps: it reads its memory, fits a model and plans."""
