require("dbox").caches()
