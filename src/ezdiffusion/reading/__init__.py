"""Reading files and data frames into trials, with a record of why any row was left out."""
