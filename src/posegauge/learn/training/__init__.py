"""From meshes to a model folder."""
