# A real browser, for the test of the page that `graft diff` writes.
channels: [conda-forge, nodefaults]
dependencies:
  - firefox=157
  - geckodriver=0.37
  - pytest=8
  - python=3.12
  - selenium=4
  # Firefox needs these, and its package does not say so.
  - alsa-lib
  - dbus
  - fonts-conda-forge
  - gtk3
  - nss
  - xorg-libxcomposite
  - xorg-libxcursor
  - xorg-libxdamage
  - xorg-libxi
  - xorg-libxrandr
