"""What the setting `compile` adds on a GPU."""
