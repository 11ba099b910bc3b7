--- What each name of dbox.allow stands for, with that program's default settings.
---@type table<string, string[]>
return {
    apt = { "deb.debian.org", "security.debian.org", "archive.ubuntu.com", "security.ubuntu.com", "ports.ubuntu.com" },
    cargo = { "crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org" },
    github = { "github.com", "github.com:22", "api.github.com", "codeload.github.com", "*.githubusercontent.com" },
    go = { "proxy.golang.org", "sum.golang.org" },
    npm = { "registry.npmjs.org", "registry.yarnpkg.com" },
    pypi = { "pypi.org", "files.pythonhosted.org" },
}
