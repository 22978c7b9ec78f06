"""Files from R's saveRDS and save."""
