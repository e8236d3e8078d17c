# Use the settings as they are given.
name: none
