"""Tables of subjects or of items, whose columns are added to the trials."""
