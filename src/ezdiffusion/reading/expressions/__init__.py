"""Column options: a column's name, or an SQL expression over columns."""
