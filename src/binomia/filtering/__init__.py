"""From a table of counts to the likelihood of a model: the rows, their weights, and the particle filter."""
