"""The commands. A module is named after its command, and may hold that command's close kin."""
