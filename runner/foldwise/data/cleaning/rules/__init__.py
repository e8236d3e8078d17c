"""The cleaning rules. A subclass of `Rule` in any module here is found by its `name`."""
