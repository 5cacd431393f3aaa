"""Run one server as several processes: a supervisor that holds the port, and children that do the work."""
