"""The back end that runs a model in this process. Only here and in `training` are there tokens."""
