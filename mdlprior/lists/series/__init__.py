"""Series expansions. A factor is a function of one variable, and a term is a product of factors."""
