"""`study reliability`: what the covariance adds to confidence when stimuli differ in their noise."""
