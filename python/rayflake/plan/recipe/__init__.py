"""From a plan to the recipes of its image's layers. It reads no file of the project."""
