"""The `mean-field` theory of populations under white Gaussian noise."""
