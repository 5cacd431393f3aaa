"""The `sae-monitor` command. Heavy libraries load inside the commands that need them."""
