"""The built-in feature steps. Each module holds a step and the transforms that it fits."""
