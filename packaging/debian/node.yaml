# The flags of pinnace-node.service. `pinnace join --help` lists their names.
# Join once by hand before you start the unit: see /usr/share/doc/pinnace/docs/machines.md.
