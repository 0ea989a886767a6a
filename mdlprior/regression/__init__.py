"""From a table to a weighed union of lists, and all that its result can say."""
