"""Feed-forward networks: the list, one network, the code for it, its fitting and its search."""
