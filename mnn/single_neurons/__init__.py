"""What the theories of single neurons share: fixed points, timelines and estimates of their error."""
