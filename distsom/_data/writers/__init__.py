"""The formats that results and converted data are written in."""
