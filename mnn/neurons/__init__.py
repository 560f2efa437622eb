"""Single neurons under noise: their moments, their spectra, and how other input changes them."""
