"""The application: it moves records to and from the monitor library."""
