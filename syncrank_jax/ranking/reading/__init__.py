"""Files, tables, arrays and matrices to one checked list of results."""
