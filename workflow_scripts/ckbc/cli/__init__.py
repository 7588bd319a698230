"""The `ckbc` command. Each module adds its parser and loads its machinery only when it runs."""
