"""`python -m graft` is the `graft` command, for where pip's scripts are not on the PATH."""

from _graft_command import main

main()
