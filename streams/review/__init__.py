"""The review queue: alerts in SQLite, and the page on which people decide them."""
