"""One HTML page of stored results. Python words and packs them, and the scripts in `page/` draw them."""
