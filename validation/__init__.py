"""Long statistical studies. Each module prints tables of docs/validation.md."""
