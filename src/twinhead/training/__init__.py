"""One training loop for every job."""
