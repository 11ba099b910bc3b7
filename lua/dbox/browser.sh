#!/bin/sh
# The build step of dbox.browser(), after Debian's Chromium is installed.

# Chromium's own sandbox needs namespaces that the container does not allow, and /dev/shm is small.
# shellcheck disable=SC2016 # Chromium's launcher expands it
echo 'CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox --disable-dev-shm-usage"' >/etc/chromium.d/dbox

# Where Playwright's channel "chrome" and most other programs look.
mkdir -p /opt/google/chrome
ln -sf /usr/bin/chromium /opt/google/chrome/chrome

# Each release of Playwright looks in a folder that is named for one revision, and has no variable
# for another place. So every revision, past or soon to come, leads to the same folder.
mkdir -p /opt/playwright/.debian
cd /opt/playwright || exit
: >.debian/INSTALLATION_COMPLETE
for folder in chrome-linux chrome-linux64 chrome-linux-arm64 chrome-headless-shell-linux64 \
    chrome-headless-shell-linux-arm64; do
    mkdir ".debian/$folder"
    for program in chrome headless_shell chrome-headless-shell; do
        ln -s /usr/bin/chromium ".debian/$folder/$program"
    done
done
perl -e 'for (1000 .. 1999) { symlink ".debian", "chromium-$_"; symlink ".debian", "chromium_headless_shell-$_" }'
# `playwright install` keeps its lock here, and other browsers.
chmod 1777 /opt/playwright .debian
