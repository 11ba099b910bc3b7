-- The number on the right is the port on 127.0.0.1. Give each profile its own.
ports[18789] = 18789
