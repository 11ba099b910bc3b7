#!/bin/sh
# In a container of the online engine: downloads the real packages that test_real_packages.py uses.
export npm_config_cache="$PWD/npm-cache"

mkdir -p browser debian/lists/partial warm
npm install --prefix browser --ignore-scripts playwright-core puppeteer-core

# These only fill the cache, from which the tests install without a network.
npm install --prefix warm --ignore-scripts esbuild@0.25.0
npm cache add @esbuild/darwin-arm64@0.25.0

cd debian || exit
set -- -o Dir::State::Lists="$PWD/lists" -o Dir::Cache=/tmp -o APT::Sandbox::User=root
apt-get "$@" update
apt-get "$@" download figlet
dpkg-scanpackages . >Packages
rm -r lists
: >../fetched
