"""The `syncrank` command: arguments in, tables and messages out."""
