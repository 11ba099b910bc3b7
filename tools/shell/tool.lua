local dbox = require "dbox"

dbox.caches()
dbox.dependencies()
