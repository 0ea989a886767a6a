"""Objects to plain data, and plain data to one netCDF file. Nothing here knows what a result is."""
