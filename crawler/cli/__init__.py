"""The `sitesift` command, and running a spider for it."""
