# Use the cores of this machine.
name: local
