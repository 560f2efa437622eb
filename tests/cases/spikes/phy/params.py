dat_path = "raw.bin"
sample_rate = 30000.0
