"""Parameter studies on dask.distributed."""
