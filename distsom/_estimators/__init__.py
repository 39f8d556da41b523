"""The public models: arguments in, fitted values out."""
