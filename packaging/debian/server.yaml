# The flags of pinnace.service. `pinnace up --help` lists their names.

# Other machines can join only a server that listens beyond loopback.
# listen: 0.0.0.0:6443
